//! JSON as CEL values.

use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, CelUInt,
};
use cel::common::value::CowVal;
use cel::objects::{Key, OptionalValue};
use serde_json::Value;

use super::Owned;
use super::functions::{ENV, is_duration};
use crate::json::MAX_INTEGER;
use crate::model::syntax::ParameterType;

/// A whole number becomes an `int` however it was spelled, since `1.0` and `1` share a digest.
pub(crate) fn from_json(value: &Value) -> Owned {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Number(number) => match integer(value) {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::Array(items) => Box::new(CelList::from(items.iter().map(from_json).collect::<Vec<_>>())),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| (CelMapKey::from(key.clone()), from_json(value)));
            Box::new(CelMap::from(members.collect::<HashMap<_, _>>()))
        }
    }
}

pub(super) fn to_json(value: &cel::Value) -> Result<Option<Value>, String> {
    let not_json = || "the result is not JSON".to_owned();
    Ok(Some(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(value) => (*value).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) if number.is_finite() => (*number).into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => {
            items.iter().map(|item| to_json(item)?.ok_or_else(not_json)).collect::<Result<_, _>>()?
        }
        cel::Value::Map(members) => {
            let member = |(key, value): (&Key, _)| match key {
                Key::String(key) => Ok((key.to_string(), to_json(value)?.ok_or_else(not_json)?)),
                _ => Err(not_json()),
            };
            members.map.iter().map(member).collect::<Result<_, _>>()?
        }
        other => {
            return <&OptionalValue>::try_from(other)
                .map_err(|_| not_json())?
                .value()
                .map_or(Ok(None), to_json);
        }
    }))
}

pub(crate) fn integer(value: &Value) -> Option<i64> {
    let whole = |number: &f64| number.fract() == 0.0 && number.abs() <= MAX_INTEGER as f64;
    value.as_i64().or_else(|| value.as_f64().filter(whole).map(|number| number as i64))
}

/// Converts by a condition parameter's declared type. As in OpenFGA, a number may come as a string.
pub(crate) fn convert(value: &Value, declared: &ParameterType) -> Option<Owned> {
    let text = value.as_str();
    Some(match declared {
        ParameterType::Any => from_json(value),
        ParameterType::Bool => Box::new(CelBool::from(value.as_bool()?)),
        ParameterType::String => Box::new(CelString::from(text?.to_owned())),
        ParameterType::Int => Box::new(CelInt::from(integer(value).or_else(|| text?.parse().ok())?)),
        ParameterType::Uint => {
            let number: Option<u64> = integer(value).and_then(|whole| whole.try_into().ok());
            Box::new(CelUInt::from(number.or_else(|| text?.parse().ok())?))
        }
        ParameterType::Double => {
            let number = value.as_f64().or_else(|| text?.parse().ok()).filter(|number| number.is_finite());
            Box::new(CelDouble::from(number?))
        }
        ParameterType::Duration => construct("duration", text.filter(|text| is_duration(text))?)?,
        ParameterType::Timestamp => construct("timestamp", text?)?,
        ParameterType::IpAddress => construct("ipaddress", text?)?,
        ParameterType::List(item) => {
            let items: Option<Vec<_>> = value.as_array()?.iter().map(|value| convert(value, item)).collect();
            Box::new(CelList::from(items?))
        }
        ParameterType::Map(item) => {
            let member =
                |(key, value): (&String, _)| Some((CelMapKey::from(key.clone()), convert(value, item)?));
            Box::new(CelMap::from(value.as_object()?.iter().map(member).collect::<Option<HashMap<_, _>>>()?))
        }
    })
}

/// What CEL's own `function(text)` gives.
fn construct(function: &str, text: &str) -> Option<Owned> {
    let args = vec![CowVal::owned(CelString::from(text.to_owned()))];
    ENV.find_overload(function, &args)?(args).ok().map(CowVal::into_owned)
}

pub(crate) fn timestamp(unix_millis: i64) -> Option<Owned> {
    Some(Box::new(CelTimestamp::from(chrono::DateTime::from_timestamp_millis(unix_millis)?.fixed_offset())))
}
