//! `==`, `!=` and `in` that fail on values of different types, at any depth, where CEL's own say "not equal".

use cel::common::types::{CelList, CelMap, DYN_TYPE, Kind};
use cel::common::value::Val;
use cel::{DeclarationError, Env};

use super::functions::{Arguments, Outcome, boolean, mismatch};

pub(crate) const EQUALS: &str = "@==";
pub(crate) const NOT_EQUALS: &str = "@!=";
pub(crate) const IN: &str = "@in_";
/// In a list that the expression spells out. Its author may mix types, so one item that compares is enough.
pub(crate) const IN_WRITTEN: &str = "@_in_";

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let two = || vec![DYN_TYPE, DYN_TYPE];
    env.add_overload(EQUALS, "strict_equals", two(), |args| decide(EQUALS, args, equals))?;
    env.add_overload(NOT_EQUALS, "strict_differs", two(), |args| {
        decide(NOT_EQUALS, args, |left, right| equals(left, right).map(|same| !same))
    })?;
    env.add_overload(IN, "strict_in", two(), |args| decide(IN, args, is_in))?;
    env.add_overload(IN_WRITTEN, "strict_in_written", two(), |args| {
        decide(IN_WRITTEN, args, |item, list| match list.downcast_ref::<CelList>()?.inner() {
            [] => Some(false),
            all => settled_by(true, all.iter().map(|other| equals(item, &**other)))
                .or_else(|| all.iter().find_map(|other| equals(item, &**other))),
        })
    })
}

fn decide<'b, 'v>(
    function: &str,
    args: Arguments<'b, 'v>,
    test: fn(&dyn Val, &dyn Val) -> Option<bool>,
) -> Outcome<'b, 'v> {
    let holds = if let [left, right] = args.as_slice() { test(&**left, &**right) } else { None };
    holds.map(boolean).ok_or_else(|| mismatch(function, &args))
}

/// `decisive` if any part is, and otherwise unknown if any is.
fn settled_by(decisive: bool, parts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut otherwise = Some(!decisive);
    for part in parts {
        if part == Some(decisive) {
            return part;
        }
        otherwise = otherwise.and(part);
    }
    otherwise
}

fn same_type(left: &dyn Val, right: &dyn Val) -> bool {
    let family = |value: &dyn Val| match value.get_type().kind() {
        Kind::Int | Kind::UInt => Kind::Double,
        other => other,
    };
    family(left) == family(right)
}

fn equals(left: &dyn Val, right: &dyn Val) -> Option<bool> {
    if let Some((left, right)) = left.downcast_ref::<CelList>().zip(right.downcast_ref::<CelList>())
        && left.inner().len() == right.inner().len()
    {
        let pairs = left.inner().iter().zip(right.inner());
        return settled_by(false, pairs.map(|(left, right)| equals(&**left, &**right)));
    }
    if left.equals(right) {
        return Some(true);
    }
    if let Some((left, right)) = left.downcast_ref::<CelMap>().zip(right.downcast_ref::<CelMap>())
        && left.inner().len() == right.inner().len()
    {
        let (left, right) = (left.inner(), right.as_indexer()?);
        let members = left.iter().map(|(key, member)| match right.get(key.inner()) {
            Ok(other) => equals(&**member, &*other),
            Err(_) => Some(false),
        });
        return settled_by(false, members);
    }
    same_type(left, right).then_some(false)
}

fn is_in(item: &dyn Val, all: &dyn Val) -> Option<bool> {
    if let Some(list) = all.downcast_ref::<CelList>() {
        return settled_by(true, list.inner().iter().map(|other| equals(item, &**other)));
    }
    let is_key = all.as_container()?.contains(item).ok()?;
    let keys = all.downcast_ref::<CelMap>()?.inner();
    if is_key || keys.is_empty() || keys.keys().any(|key| same_type(item, key.inner())) {
        return Some(is_key);
    }
    // All of the keys were read, which no loop has paid for.
    _ = super::cost::charge(keys.len());
    None
}
