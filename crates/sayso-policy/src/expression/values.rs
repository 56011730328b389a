//! JSON as CEL values.

use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp, CelUInt,
};
use cel::common::value::CowVal;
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

fn integer(value: &Value) -> Option<i64> {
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
