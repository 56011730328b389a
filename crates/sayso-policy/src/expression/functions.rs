//! The functions that sayso adds to CEL.

use std::any::Any;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use cel::common::types::{
    CelBool, CelDouble, CelList, CelMap, CelMapKey, CelString, CelTimestamp, DYN_TYPE, Kind, STRING_TYPE,
    Type,
};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions};
use ipnet::IpNet;
use regex::Regex;

use crate::{canonical, limits};

/// A text, or the texts in a list or among a map's keys, in canonical form.
pub(crate) const CANONICAL: &str = "@canonical";
/// Fails on NaN, which is neither above nor below a limit and so would pass a deny of either.
pub(super) const COMPARABLE: &str = "@comparable";
/// Fails on text that [`is_duration`] refuses.
pub(super) const DURATION_TEXT: &str = "@duration_text";
/// A timestamp in UTC, as CEL has them. The interpreter keeps the offset that its text was written with.
pub(super) const IN_UTC: &str = "@in_utc";

pub(super) static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    env.set_options(RuntimeOptions::default().with_max_iterations(limits::CEL_ITERATIONS));
    // A function that failed to register is unknown, so an expression that needs it cannot pass.
    _ = declare(&mut env);
    Arc::new(env)
});

pub(super) type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
pub(super) type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(CANONICAL, "canonical", vec![DYN_TYPE], |args| only(args).map(in_canonical_form))?;
    env.add_overload(IN_UTC, "in_utc", vec![DYN_TYPE], |args| only(args).map(in_utc))?;
    env.add_overload(COMPARABLE, "comparable", vec![DYN_TYPE], comparable)?;
    env.add_overload(DURATION_TEXT, "duration_text", vec![DYN_TYPE], duration_text)?;
    env.add_overload("ipaddress", "string_to_ipaddress", vec![STRING_TYPE], ipaddress)?;
    env.add_member_overload("in_cidr", "ipaddress_in_cidr", DYN_TYPE, vec![STRING_TYPE], in_cidr)?;
    super::strict::declare(env)?;
    super::patterns::declare(env)?;
    super::cost::declare(env)?;
    super::paths::declare(env)?;
    super::mentions::declare(env)?;
    env.add_extension(cel::extensions::strings)
}

pub(super) fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::owned(CelBool::from(value))
}

pub(super) fn mismatch(function: &str, args: &[CowVal<'_, '_>]) -> ExecutionError {
    ExecutionError::no_such_overload(function, args.iter().map(|arg| arg.get_type().name().into()).collect())
}

pub(super) fn text<'a>(value: &'a CowVal<'_, '_>) -> Option<&'a str> {
    value.downcast_ref::<CelString>().map(CelString::inner)
}

fn only<'b, 'v>(mut args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)
}

fn in_canonical_form<'b, 'v>(value: CowVal<'b, 'v>) -> CowVal<'b, 'v> {
    let of_text = |value: &dyn Val| Some(canonical(value.downcast_ref::<CelString>()?.inner()).into_owned());
    if let Some(list) = value.downcast_ref::<CelList>() {
        let items = list.iter().map(|item| in_canonical_form(CowVal::Borrowed(&**item)).into_owned());
        return CowVal::owned(CelList::from(items.collect::<Vec<_>>()));
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        let key = |key: &CelMapKey<'v>| of_text(key.inner()).map_or_else(|| key.clone(), CelMapKey::from);
        let members = map.iter().map(|(name, member)| (key(name), member.clone_as_boxed()));
        return CowVal::owned(CelMap::from(members.collect::<HashMap<_, _>>()));
    }
    of_text(&*value).map_or(value, |text| CowVal::owned(CelString::from(text)))
}

fn in_utc<'b, 'v>(value: CowVal<'b, 'v>) -> CowVal<'b, 'v> {
    let time = value.downcast_ref::<CelTimestamp>().map(|time| time.inner().to_utc().fixed_offset());
    time.map_or(value, |time| CowVal::owned(CelTimestamp::from(time)))
}

fn comparable<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let value = only(args)?;
    match value.downcast_ref::<CelDouble>() {
        Some(number) if number.inner().is_nan() => Err(ExecutionError::function_error(COMPARABLE, "NaN")),
        _ => Ok(value),
    }
}

fn duration_text<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let value = only(args)?;
    match text(&value) {
        Some(text) if !is_duration(text) => Err(ExecutionError::function_error("duration", "not a duration")),
        _ => Ok(value),
    }
}

/// The interpreter stops at the first thing that it cannot read, and so takes `1month` for a minute.
pub(super) fn is_duration(text: &str) -> bool {
    static WHOLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|ms|s|m|h))+)$").ok());
    WHOLE.as_ref().is_some_and(|whole| whole.is_match(text))
}

fn ipaddress<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let address: Option<IpAddr> = args.first().and_then(text).and_then(|text| text.parse().ok());
    // `::ffff:10.0.0.1` is `10.0.0.1`; as two addresses, one would slip past a ban on the other.
    let address = address.map(|address| CowVal::owned(IpAddress(address.to_canonical())));
    address.ok_or_else(|| ExecutionError::function_error("ipaddress", "not an IP address"))
}

fn in_cidr<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let Some(&IpAddress(address)) = args.first().and_then(|address| address.downcast_ref()) else {
        return Err(mismatch("in_cidr", &args));
    };
    let block: Option<IpNet> = args.last().and_then(text).and_then(|text| text.parse().ok());
    let block = block.ok_or_else(|| ExecutionError::function_error("in_cidr", "not a CIDR block"))?;
    let is_mapped = block.addr().to_canonical() != block.addr() && block.prefix_len() >= 96;
    Ok(boolean(match address {
        IpAddr::V4(v4) if is_mapped => block.contains(&IpAddr::V6(v4.to_ipv6_mapped())),
        _ => block.contains(&address),
    }))
}

#[derive(Clone, Debug, PartialEq)]
struct IpAddress(IpAddr);

#[derive(Clone, Debug)]
pub(super) struct Pattern(pub(super) Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

macro_rules! opaque {
    ($type:ty, $name:literal) => {
        impl StaticVal for $type {}

        impl Val for $type {
            fn get_type(&self) -> &Type {
                Self::cel_type()
            }

            fn cel_type() -> &'static Type {
                static TYPE: Type = Type::simple_type(Kind::Opaque, $name);
                &TYPE
            }

            fn equals(&self, other: &dyn Val) -> bool {
                other.downcast_ref::<Self>() == Some(self)
            }

            fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
                Box::new(self.clone())
            }

            fn as_any(&self) -> Option<&dyn Any> {
                Some(self)
            }
        }
    };
}

opaque!(IpAddress, "ipaddress");
opaque!(Pattern, "pattern");
