//! The work that an expression does.
//!
//! Counting a loop's turns is not enough: one turn may search or copy a whole input. So every value that
//! a loop reads is weighed, and a function whose work outgrows its arguments is paid for before it runs.
//! That takes no clock, and the same request always gets the same answer.

use std::cell::Cell;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::common::types::{CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::functions::{Arguments, ENV, Outcome, mismatch, text};
use super::strict::IN;
use super::{walk, wrap};
use crate::limits;

/// Gives its argument, and charges its weight.
const WEIGH: &str = "@weigh";
/// Likewise, for what is searched with `in`. A map is not read through.
const WEIGH_SEARCHED: &str = "@weigh_searched";
/// Likewise, for what `size` is asked of. Only a text is read through.
const WEIGH_TEXT: &str = "@weigh_text";
/// Gives its first argument, and charges its second for each turn of a loop over that.
const WEIGH_TURNS: &str = "@weigh_turns";
/// Charges for one of [`COSTLY`], which its first argument names, and then calls it.
const WEIGH_CALL: &str = "@weigh_call";
const COSTLY: [&str; 6] = ["replace", "join", "split", "format", "indexOf", "lastIndexOf"];
/// This much text weighs as much as one value.
const TEXT_BYTES: usize = 32;
/// Up to this many reads outside loops, and this many parts in a loop's body, are not worth weighing.
const FEW: usize = 32;

thread_local! {
    /// Of the evaluation that this thread is in. The interpreter's functions cannot be given any state.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn start(spent: usize) {
    SPENT.set(spent);
}

pub(super) fn spent() -> usize {
    SPENT.get()
}

pub(super) fn is_spent() -> bool {
    SPENT.get() > limits::CEL_WORK
}

pub(super) fn charge(work: usize) -> Result<(), ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(work));
    if is_spent() { Err(ExecutionError::Interrupted) } else { Ok(()) }
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let any = |count| Vec::from_iter((0..count).map(|_| DYN_TYPE));
    let one = || any(1);
    for count in 2..=5 {
        env.add_overload(WEIGH_CALL, &format!("weigh_call_{count}"), any(count), weighed_call)?;
    }
    env.add_overload(WEIGH_TURNS, "weigh_turns", any(2), weighed_turns)?;
    env.add_overload(WEIGH, "weigh", one(), |args| weighed(args, |_| true))?;
    env.add_overload(WEIGH_TEXT, "weigh_text", one(), |args| {
        weighed(args, |value| value.downcast_ref::<CelString>().is_some())
    })?;
    env.add_overload(WEIGH_SEARCHED, "weigh_searched", one(), |args| {
        weighed(args, |value| value.downcast_ref::<CelMap>().is_none())
    })
}

fn weighed<'b, 'v>(mut args: Arguments<'b, 'v>, counts: fn(&dyn Val) -> bool) -> Outcome<'b, 'v> {
    let value = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    charge(if is_spent() || !counts(&*value) { 1 } else { weight(&*value) }).map(|()| value)
}

fn weighed_turns<'b, 'v>(mut args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let (each, range) = args.pop().zip(args.pop()).ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let each = each.downcast_ref::<CelInt>().map_or(0, |each| *each.inner() as usize);
    charge(items(&*range).min(limits::CEL_ITERATIONS as usize).saturating_mul(each)).map(|()| range)
}

fn weighed_call<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let mut args = args.into_iter();
    let (name, args) = (args.next(), Vec::from_iter(args));
    let name = name.as_ref().and_then(text).unwrap_or_default();
    let function = ENV.function(name).and_then(|declared| declared.find_overload(true, &args));
    let function = function.ok_or_else(|| mismatch(name, &args))?;
    let [first, second, third] = [0, 1, 2].map(|at| args.get(at).and_then(text).unwrap_or_default());
    let [first_items, second_items] = [0, 1].map(|at| args.get(at).map_or(0, |list| items(&**list)));
    // In bytes written or compared. A part of a list takes some of its own, and a number may take hundreds.
    let bytes = match name {
        "replace" => first.matches(second).count().saturating_mul(third.len()),
        "join" => first_items.saturating_mul(second.len()),
        "split" => first.matches(second).count().saturating_mul(TEXT_BYTES),
        "format" => second_items.saturating_mul(512),
        _ => first.len().saturating_mul(second.len()) / 16,
    };
    charge(bytes.saturating_add(first.len()) / (TEXT_BYTES / 4))?;
    function(args)
}

fn items(value: &dyn Val) -> usize {
    let of_list = value.downcast_ref::<CelList>().map(|list| list.inner().len());
    of_list.or_else(|| Some(value.downcast_ref::<CelMap>()?.inner().len())).unwrap_or(0)
}

fn weight(value: &dyn Val) -> usize {
    1 + if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / TEXT_BYTES
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / TEXT_BYTES
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, member)| weight(key.inner()) + weight(&**member)).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::option).map_or(0, weight)
    }
}

/// Has an expression pay for its work as it runs. With `every_read`, even for a few outside any loop.
pub(super) fn meter_whole(tree: &mut IdedExpr, every_read: bool) {
    let reads = sum(tree, |expr| matches!(expr, Expr::Ident(name) if !name.starts_with('@')).into());
    meter(tree, (every_read || reads > FEW).then_some(WEIGH));
}

/// Whether this is one of the calls that [`meter_whole`] puts in.
pub(super) fn charges(call: &CallExpr) -> bool {
    call.func_name.starts_with(WEIGH)
}

fn sum(node: &mut IdedExpr, measure: fn(&Expr) -> usize) -> usize {
    let mut sum = 0;
    walk(node, &mut Vec::new(), &mut |expr, _| {
        sum += measure(expr);
        true
    });
    sum
}

/// Has each value that is read weighed by `scale`, which is `None` where reads are few.
fn meter(node: &mut IdedExpr, scale: Option<&'static str>) {
    let inner = scale.map(|_| WEIGH);
    if is_read(&node.expr) {
        meter_within_read(node, inner);
        return scale.into_iter().for_each(|scale| wrap(node, scale));
    }
    match &mut node.expr {
        Expr::Call(call) => {
            let name = call.func_name.as_str();
            for (place, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
                let searched = place == 1 && [IN, operators::IN].contains(&name);
                meter(operand, if searched { scale.map(|_| WEIGH_SEARCHED) } else { inner });
            }
            if let Some(target) = call.target.take_if(|_| COSTLY.contains(&name) && call.args.len() < 4) {
                let name = std::mem::replace(&mut call.func_name, WEIGH_CALL.into());
                call.args.splice(..0, [literal(LiteralValue::String(name.into())), *target]);
            }
        }
        Expr::List(list) => list.elements.iter_mut().for_each(|item| meter(item, inner)),
        Expr::Map(map) => map.entries.iter_mut().for_each(|entry| {
            if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                [&mut entry.key, &mut entry.value].into_iter().for_each(|part| meter(part, inner));
            }
        }),
        Expr::Comprehension(each) => {
            let body = sum(&mut each.loop_step, |expr| match expr {
                Expr::Literal(LiteralValue::String(text)) => 1 + text.inner().len() / TEXT_BYTES,
                Expr::Literal(LiteralValue::Bytes(bytes)) => 1 + bytes.inner().len() / TEXT_BYTES,
                _ => 1,
            });
            // Each turn copies its item. `optMap` is a loop of no turns, with its work in the other two.
            [&mut each.iter_range, &mut each.accu_init].into_iter().for_each(|part| meter(part, inner));
            meter(&mut each.result, Some(WEIGH));
            meter(&mut each.loop_step, Some(WEIGH));
            if body > FEW {
                let args = vec![
                    std::mem::take(&mut each.iter_range),
                    literal(LiteralValue::Int((body as i64).into())),
                ];
                each.iter_range.expr =
                    Expr::Call(CallExpr { func_name: WEIGH_TURNS.into(), target: None, args });
            }
        }
        _ => {}
    }
}

fn literal(value: LiteralValue) -> IdedExpr {
    IdedExpr { expr: Expr::Literal(value), ..IdedExpr::default() }
}

/// A variable, or a part of something. Finding it copies nothing.
fn is_read(expr: &Expr) -> bool {
    match expr {
        Expr::Ident(name) => !name.starts_with('@'),
        Expr::Select(_) => true,
        Expr::Call(call) => {
            call.func_name == operators::INDEX || call.func_name == "size" && call.args.len() < 2
        }
        _ => false,
    }
}

/// As [`meter`], but what is only looked into is not weighed.
fn meter_within_read(node: &mut IdedExpr, scale: Option<&'static str>) {
    let is_read = is_read(&node.expr);
    match &mut node.expr {
        Expr::Ident(_) => {}
        Expr::Select(select) => meter_within_read(&mut select.operand, scale),
        Expr::Call(call) if is_read => {
            let is_size = call.func_name == "size";
            let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
            if let Some(first) = operands.next() {
                meter_within_read(first, scale);
                if is_size && scale.is_some() {
                    wrap(first, WEIGH_TEXT);
                }
            }
            operands.for_each(|key| meter(key, scale));
        }
        _ => meter(node, scale),
    }
}
