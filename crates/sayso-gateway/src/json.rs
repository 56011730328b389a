//! JSON that is passed on as it was written, so that unknown members and large numbers survive.

use std::borrow::Cow;
use std::fmt;

use sayso::policy::json::{self, MAX_INTEGER};
use sayso::policy::limits::JSON_DEPTH;
use serde::de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

pub(crate) type Raw = Box<RawValue>;

pub(crate) fn raw(value: &(impl Serialize + ?Sized)) -> Raw {
    // Only a map with keys that are not text could fail, and none is written.
    to_raw_value(value).unwrap_or_default()
}

/// An object whose members are unparsed and in their order. No key is repeated.
#[derive(Clone, Debug, Default)]
pub(crate) struct Object(pub(crate) Vec<(String, Raw)>);

impl Object {
    pub(crate) fn of(value: &RawValue) -> Option<Self> {
        serde_json::from_str(value.get()).ok()
    }

    pub(crate) fn raw(&self, key: &str) -> Option<&RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| &**value)
    }

    /// `None` if the member is absent or of another type.
    pub(crate) fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    /// Whether the member is there, and is not `null`.
    pub(crate) fn has(&self, key: &str) -> bool {
        self.raw(key).is_some_and(|value| value.get() != "null")
    }

    pub(crate) fn set(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.put(key, raw(value));
    }

    pub(crate) fn put(&mut self, key: &str, value: Raw) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key.into(), value)),
        }
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Raw> {
        Some(self.0.remove(self.0.iter().position(|(name, _)| name == key)?).1)
    }

    /// Edits the object at `path`, if there is one.
    pub(crate) fn edit<T>(&mut self, path: &[&str], edit: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let Some((key, rest)) = path.split_first() else { return Some(edit(self)) };
        let mut child: Self = self.get(key)?;
        let edited = child.edit(rest, edit)?;
        self.set(key, &child);
        Some(edited)
    }

    /// A key that some parsers would take for one of these, and that is none of them.
    pub(crate) fn lookalike<'k>(&self, known: &[&'k str]) -> Option<&'k str> {
        self.0.iter().find_map(|(key, _)| lookalike(key, known.iter().copied()))
    }
}

/// The one of `known` that `name` differs from only in case, unless it is itself known.
pub(crate) fn lookalike<'k>(name: &str, mut known: impl Iterator<Item = &'k str> + Clone) -> Option<&'k str> {
    if known.clone().any(|known| known == name) {
        return None;
    }
    known.find(|known| match known.is_ascii() && name.is_ascii() {
        true => known.eq_ignore_ascii_case(name),
        false => folded(known).eq(folded(name)),
    })
}

/// Go's parser, for one, matches keys to fields without regard to case, and takes `ſ` for `s`.
pub(crate) fn fold(key: &str) -> String {
    if key.is_ascii() { key.to_ascii_lowercase() } else { folded(key).collect() }
}

fn folded(key: &str) -> impl Iterator<Item = char> {
    key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Object, A::Error> {
                let all: Vec<(String, Raw)> =
                    std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>()?;
                match has_repeat(all.iter().map(|(key, _)| key).collect()) {
                    true => Err(Error::custom("a key is repeated")),
                    false => Ok(Object(all)),
                }
            }
        }

        deserializer.deserialize_map(Members)
    }
}

fn has_repeat(mut keys: Vec<impl Ord>) -> bool {
    keys.sort_unstable();
    !keys.is_sorted_by(|a, b| a < b)
}

/// Which keys of one object count as the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keys {
    Exact,
    InAnyCase,
}

/// Checks that a text means one thing to every parser: no object in it has a key twice.
pub(crate) fn check_unambiguous(text: &str, keys: Keys) -> Result<(), serde_json::Error> {
    Unambiguous { keys, depth: 0 }.deserialize(&mut serde_json::Deserializer::from_str(text))
}

#[derive(Clone, Copy)]
struct Unambiguous {
    keys: Keys,
    depth: usize,
}

impl Unambiguous {
    fn deeper<E: Error>(self) -> Result<Self, E> {
        match self.depth < JSON_DEPTH {
            true => Ok(Self { depth: self.depth + 1, ..self }),
            false => Err(E::custom(format!("it is nested more than {JSON_DEPTH} levels deep"))),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Unambiguous {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Unambiguous {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.deeper()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let (inner, mut keys) = (self.deeper()?, Vec::new());
        while let Some(Key(key)) = members.next_key()? {
            let is_folded = || key.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
            keys.push(if self.keys == Keys::Exact || is_folded() { key } else { fold(&key).into() });
            members.next_value_seed(inner)?;
        }
        match has_repeat(keys) {
            true => Err(Error::custom("an object has two keys that are the same, or differ only in case")),
            false => Ok(()),
        }
    }
}

/// Unambiguous JSON as an action can hold it. An integer beyond ±(2^53 - 1) becomes a string of its
/// digits, and its number in the order of the walk goes in `quoted`, to tell it from a real string.
pub(crate) fn for_action(value: &RawValue, quoted: &mut Quoted) -> Result<Value, serde_json::Error> {
    let text = value.get();
    if let Ok(whole) = json::parse(text.as_bytes()) {
        quoted.pass(&whole);
        return Ok(whole);
    }
    match text.as_bytes().first() {
        Some(b'{') => {
            let mut members = serde_json::from_str::<Object>(text)?.0;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.into_iter().map(|(key, value)| Ok((key, for_action(&value, quoted)?))).collect()
        }
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(text)?
            .iter()
            .map(|item| for_action(item, quoted))
            .collect(),
        _ if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) => {
            let small = text.parse::<i64>().ok().filter(|number| number.unsigned_abs() <= MAX_INTEGER);
            quoted.numbers.extend(small.is_none().then_some(quoted.strings));
            quoted.strings += usize::from(small.is_none());
            Ok(small.map_or_else(|| text.into(), Value::from))
        }
        _ => json::parse(text.as_bytes()),
    }
}

/// Which of a value's strings, counted in the order of its keys, were written as numbers.
#[derive(Default)]
pub(crate) struct Quoted {
    pub(crate) numbers: Vec<usize>,
    strings: usize,
}

impl Quoted {
    fn pass(&mut self, value: &Value) {
        match value {
            Value::String(_) => self.strings += 1,
            Value::Array(items) => items.iter().for_each(|item| self.pass(item)),
            Value::Object(members) => members.values().for_each(|member| self.pass(member)),
            _ => {}
        }
    }
}
