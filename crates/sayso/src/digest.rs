//! Digests of JSON values: SHA-256 over the canonical form of RFC 8785, in lower-case hex.

use std::io;

use sayso_policy::json;
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Serializer, Value};
use sha2::{Digest, Sha256};

use crate::{Error, Result, limits};

/// The canonical text of a value. One that another reader could take for a different value is refused.
pub fn canonical(value: &Value) -> Result<String> {
    if is_plain(value, 0) {
        let mut text = Vec::with_capacity(256);
        value.serialize(&mut Serializer::with_formatter(&mut text, Fractions)).map_err(not_json)?;
        return String::from_utf8(text).map_err(|error| Error::invalid(error.to_string()));
    }
    json::check(value).map_err(not_json)?;
    serde_json_canonicalizer::to_string(value).map_err(not_json)
}

/// Whether it is within the rules, and its keys are in canonical order, as in nearly every value. The
/// usual text then differs only in its [`Fractions`]: strings are escaped alike.
fn is_plain(value: &Value, depth: usize) -> bool {
    let has_room = depth < limits::JSON_DEPTH;
    match value {
        Value::Null | Value::Bool(_) | Value::String(_) => true,
        Value::Number(number) => number.as_f64().is_some_and(|size| size.abs() <= json::MAX_INTEGER as f64),
        Value::Array(items) => has_room && items.iter().all(|item| is_plain(item, depth + 1)),
        Value::Object(members) => {
            // UTF-8 and UTF-16 put characters in one order, except those past U+FFFF.
            let is_basic = |key: &str| key.bytes().all(|byte| byte < 0xf0);
            has_room
                && members.keys().is_sorted()
                && members.iter().all(|(key, member)| is_basic(key) && is_plain(member, depth + 1))
        }
    }
}

/// Leaves the canonical library only these to write, since it buffers and sorts all that it is given.
struct Fractions;

impl Formatter for Fractions {
    fn write_f64<W: ?Sized + io::Write>(&mut self, mut writer: &mut W, value: f64) -> io::Result<()> {
        Ok(serde_json_canonicalizer::to_writer(&value, &mut writer)?)
    }
}

/// The digest of a value's [`canonical`] text.
pub fn of(value: &Value) -> Result<String> {
    canonical(value).map(|text| of_bytes(text.as_bytes()))
}

/// The digest of no result at all, which differs from that of `null`.
pub fn of_nothing() -> String {
    of_bytes(&[])
}

/// For a record whose numbers and nesting were already checked.
pub(crate) fn of_checked(record: &impl Serialize) -> Result<String> {
    serde_json_canonicalizer::to_vec(record).map(|bytes| of_bytes(&bytes)).map_err(not_json)
}

/// `None` for a value that JSON cannot hold. A NaN inside one counts as `null`, as `serde_json` writes it.
pub(crate) fn of_any(value: &impl Serialize) -> Option<String> {
    json::check(&serde_json::to_value(value).ok()?).ok()?;
    // From the value itself: on the way into a `Value`, a bare NaN has become `null`.
    of_checked(value).ok()
}

pub(crate) fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn not_json(error: serde_json::Error) -> Error {
    Error::invalid(error.to_string())
}
