//! The work that an expression's loops do.
//!
//! Counting turns is not enough: one turn may search or copy a whole input. So every value that a
//! loop reads is weighed. That takes no clock, and the same request always gets the same answer.

use std::cell::Cell;

use cel::common::ast::{EntryExpr, Expr, operators};
use cel::common::types::{CelList, CelMap, CelOptional, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::functions::{Arguments, IN, Outcome};
use super::{is_variable, wrap};
use crate::limits;

/// Gives its argument, and charges its weight.
const WEIGH: &str = "@weigh";
/// Likewise, for what is searched with `in`. A map is not read through.
const WEIGH_SEARCHED: &str = "@weigh_searched";
/// Likewise, for what `size` is asked of. Only a text is read through.
const WEIGH_TEXT: &str = "@weigh_text";
/// This much text weighs as much as one value.
const TEXT_BYTES: usize = 32;

thread_local! {
    /// Of the evaluation that this thread is in. The interpreter's functions cannot be given any state.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn start() {
    SPENT.set(0);
}

pub(super) fn is_spent() -> bool {
    SPENT.get() > limits::CEL_WORK
}

pub(super) fn charge(work: usize) -> Result<(), ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(work));
    if is_spent() { Err(ExecutionError::Interrupted) } else { Ok(()) }
}

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    let one = || vec![cel::common::types::DYN_TYPE];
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

fn weight(value: &dyn Val) -> usize {
    1 + if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / TEXT_BYTES
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(&**item)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, member)| weight(key.inner()) + weight(&**member)).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::option).map_or(0, weight)
    }
}

/// Has each value that is read inside a loop weighed by `scale`, which is `None` outside any.
pub(super) fn meter(node: &mut IdedExpr, scale: Option<&'static str>) {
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
        }
        Expr::List(list) => list.elements.iter_mut().for_each(|item| meter(item, inner)),
        Expr::Map(map) => map.entries.iter_mut().for_each(|entry| {
            if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                [&mut entry.key, &mut entry.value].into_iter().for_each(|part| meter(part, inner));
            }
        }),
        Expr::Comprehension(each) => {
            meter_within_read(&mut each.iter_range, inner);
            meter(&mut each.loop_step, Some(WEIGH));
        }
        _ => {}
    }
}

/// A variable, or a part of something. Finding it copies nothing.
fn is_read(expr: &Expr) -> bool {
    match expr {
        Expr::Ident(name) => is_variable(name),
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
