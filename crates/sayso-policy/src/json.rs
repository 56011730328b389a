//! JSON that means one thing to every reader (I-JSON, RFC 7493).
//!
//! What is decided on must be what is digested and what runs. A repeated key, or an integer that a
//! double cannot hold, reads differently in different parsers, so both are refused.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

use crate::limits::{JSON_DEPTH, JSON_LIST_BYTES, JSON_OBJECT_BYTES};

/// A JSON object.
pub type Object = serde_json::Map<String, Value>;

/// The largest integer that every JSON reader holds exactly.
pub const MAX_INTEGER: u64 = (1 << 53) - 1;

const TOO_LARGE: &str = "an integer is beyond ±(2^53 - 1); send it as a string";

/// Parses one JSON value strictly.
pub fn parse(text: &[u8]) -> Result<Value, serde_json::Error> {
    let Strict(value) = serde_json::from_slice(text)?;
    check_literals(text)?;
    Ok(value)
}

/// Checks a value that was built in code against the rules of [`parse`].
pub fn check(value: &Value) -> Result<(), serde_json::Error> {
    Strict::deserialize(value).map(drop)
}

/// Checks an object as [`check`] checks a value.
pub fn check_members(object: &Object) -> Result<(), serde_json::Error> {
    Strict::deserialize(object).map(drop)
}

/// Refuses integer literals too long for 64 bits, which the parser would round without a word.
pub fn check_literals(text: &[u8]) -> Result<(), serde_json::Error> {
    const SHORTEST_OVERFLOW: usize = 19;
    // Any 19 digits in a row cover one of these positions, and most texts have no digit at many.
    let suspect = |at: usize| {
        let (before, after) = text.split_at(at);
        let digits = |byte: &&u8| byte.is_ascii_digit();
        let behind = || before.iter().rev().take(SHORTEST_OVERFLOW).take_while(digits).count();
        let ahead = after.iter().take(SHORTEST_OVERFLOW).take_while(digits).count();
        ahead > 0 && ahead + behind() >= SHORTEST_OVERFLOW
    };
    if !(0..text.len()).step_by(SHORTEST_OVERFLOW).any(suspect) {
        return Ok(());
    }
    let (mut in_string, mut escaped, mut digits, mut integer) = (false, false, 0, true);
    for &byte in text.iter().chain(b" ") {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'0'..=b'9' => digits += 1,
            b'.' | b'e' | b'E' | b'+' | b'-' => integer &= digits == 0,
            _ if integer && digits >= SHORTEST_OVERFLOW => return Err(Error::custom(TOO_LARGE)),
            _ => (digits, integer) = (0, true),
        }
    }
    Ok(())
}

/// A text's size, with more for each object and list in it. Parsed, `{"a":0}` takes over 600 bytes, so
/// it is this, and not the length, that memory follows.
pub fn footprint(text: &[u8]) -> usize {
    let (mut bytes, mut rest, mut in_string) = (text.len(), text, false);
    loop {
        let next = if in_string {
            memchr::memchr2(b'"', b'\\', rest)
        } else {
            memchr::memchr3(b'"', b'{', b'[', rest)
        };
        let Some((found, after)) = next.and_then(|at| rest.get(at..)?.split_first()) else { return bytes };
        rest = after;
        match found {
            b'"' => in_string = !in_string,
            b'{' => bytes += JSON_OBJECT_BYTES,
            b'[' => bytes += JSON_LIST_BYTES,
            _ => rest = rest.get(1..).unwrap_or_default(),
        }
    }
}

/// A value that deserializes strictly. Pair it with [`check_literals`] on the text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Strict(pub Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Nested(0).deserialize(deserializer).map(Self)
    }
}

/// For `deserialize_with`: a strict value, where `null` counts as absent.
pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(present(deserializer)?.filter(|value| !value.is_null()))
}

/// For `deserialize_with`: a strict value, where `null` is a value like any other.
pub fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Nested(0).deserialize(deserializer).map(Some)
}

/// For an optional member whose `null` is not the same as leaving it out.
pub fn stated<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// For `deserialize_with`: a strict object, where `null` counts as absent.
pub fn optional_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Object>, D::Error> {
    match optional(deserializer)? {
        None => Ok(None),
        Some(Value::Object(object)) => Ok(Some(object)),
        Some(other) => Err(Error::custom(format!("expected an object, found {}", describe(&other)))),
    }
}

/// For `deserialize_with`: a strict object, where `null` counts as empty.
pub fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
    optional_object(deserializer).map(Option::unwrap_or_default)
}

/// For `deserialize_with`: a mapping, or nothing, with no name twice. To YAML, `7` and `"7"` are different keys.
pub fn distinct<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    struct Distinct<T>(BTreeMap<String, T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Distinct<T> {
        type Value = BTreeMap<String, T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a mapping")
        }

        fn visit_none<E>(self) -> Result<Self::Value, E> {
            Ok(self.0)
        }

        fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
            deserializer.deserialize_map(self)
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self::Value, A::Error> {
            while let Some(name) = entries.next_key::<String>()? {
                if self.0.contains_key(&name) {
                    return Err(A::Error::custom(format!("the key `{name}` is repeated")));
                }
                self.0.insert(name, entries.next_value()?);
            }
            Ok(self.0)
        }
    }

    deserializer.deserialize_option(Distinct(BTreeMap::new()))
}

/// A value's type in words. Messages name types, never values, so that inputs stay out of logs.
pub(crate) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// Reads a value that stands this many levels deep.
#[derive(Clone, Copy)]
struct Nested(usize);

impl Nested {
    fn deeper<E: Error>(self) -> Result<Self, E> {
        if self.0 >= JSON_DEPTH {
            return Err(E::custom(format!("JSON is nested more than {JSON_DEPTH} levels deep")));
        }
        Ok(Self(self.0 + 1))
    }
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Nested {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        if value.unsigned_abs() > MAX_INTEGER { Err(E::custom(TOO_LARGE)) } else { Ok(value.into()) }
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        if value > MAX_INTEGER { Err(E::custom(TOO_LARGE)) } else { Ok(value.into()) }
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Number::from_f64(value).map(Value::Number).ok_or_else(|| E::custom("a number is not finite"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let (inner, mut list) = (self.deeper()?, Vec::new());
        while let Some(item) = items.next_element_seed(inner)? {
            list.push(item);
        }
        Ok(Value::Array(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let (inner, mut object) = (self.deeper()?, Object::new());
        while let Some(key) = members.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(Error::custom(format!("duplicate key `{key}`")));
            }
            object.insert(key, members.next_value_seed(inner)?);
        }
        Ok(Value::Object(object))
    }
}
