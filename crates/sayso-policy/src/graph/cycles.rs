//! Relations that depend on one another, solved together.
//!
//! The meaning is the well-founded one. A loop proves nothing by itself. What is *certain* and what
//! is *possible* are each a least fixed point that reads subtracted sides from the other; only the
//! certain is true, and only the impossible is false.

use super::plan::Vertex;
use super::solve::{Spent, Truth};

/// A vertex's input that lies in the same component, and so may lead back to it.
pub(super) struct Link<T> {
    pub(super) to: T,
    /// The condition on the tuple followed.
    pub(super) guard: Truth,
    pub(super) subtracted: bool,
}

/// A vertex of a component, with all that lies outside the component already worked out.
pub(super) struct Gate {
    pub(super) vertex: Vertex,
    /// Any input makes it true; otherwise all must.
    pub(super) any: bool,
    pub(super) outside: Truth,
    pub(super) links: Vec<Link<usize>>,
    /// A gate that is true if this one is, on a chain of such gates up to the first.
    pub(super) proves: Option<usize>,
}

/// The value of each gate. `spend` is told the work of each round.
pub(super) fn well_founded(
    gates: &[Gate],
    mut spend: impl FnMut(usize) -> Result<(), Spent>,
) -> Result<Vec<Truth>, Spent> {
    let mut users = vec![Vec::new(); gates.len()];
    for (at, gate) in gates.iter().enumerate() {
        for link in gate.links.iter().filter(|link| !link.subtracted) {
            users.get_mut(link.to).into_iter().for_each(|users| users.push((at, link.guard)));
        }
    }
    let size = gates.iter().map(|gate| 1 + gate.links.len()).sum();
    let subtracts = gates.iter().flat_map(|gate| &gate.links).any(|link| link.subtracted);
    let mut certain = vec![false; gates.len()];
    let possible = loop {
        spend(size)?;
        let possible = least_fixed_point(gates, &users, Truth::Unknown(None), &certain);
        let next = least_fixed_point(gates, &users, Truth::True, &possible);
        if std::mem::replace(&mut certain, next) == certain || !subtracts {
            break possible;
        }
    };
    let value = |(&is, &may): (&bool, &bool)| if is == may { is.into() } else { Truth::Unknown(None) };
    let mut values: Vec<Truth> = certain.iter().zip(&possible).map(value).collect();
    if certain != possible {
        spread_causes(gates, &mut values);
    }
    Ok(values)
}

/// Gives each unknown gate a cause that it depends on, and leaves the others as paradoxes. So a gate
/// gets the same kind of doubt whichever gates were solved with it.
fn spread_causes(gates: &[Gate], values: &mut [Truth]) {
    let (mut readers, mut pending) = (vec![Vec::new(); gates.len()], Vec::new());
    for (at, gate) in gates.iter().enumerate() {
        pending.push((at, gate.outside));
        for link in gate.links.iter().filter(|link| values.get(link.to) != Some(&Truth::False)) {
            pending.push((at, link.guard));
            readers.get_mut(link.to).into_iter().for_each(|readers| readers.push(at));
        }
    }
    while let Some((at, cause)) = pending.pop() {
        if let (Some(value @ Truth::Unknown(None)), Truth::Unknown(Some(_))) = (values.get_mut(at), cause) {
            *value = cause;
            pending.extend(readers.get(at).into_iter().flatten().map(|&reader| (reader, cause)));
        }
    }
}

/// The gates that are at least `bar`, when a subtracted gate counts as held if `subtracted` says so.
fn least_fixed_point(
    gates: &[Gate],
    users: &[Vec<(usize, Truth)>],
    bar: Truth,
    subtracted: &[bool],
) -> Vec<bool> {
    let lacking = gates.iter().map(|gate| {
        let barred = |link: &Link<usize>| link.subtracted && subtracted.get(link.to) == Some(&true);
        match gate.any {
            true => usize::from(gate.outside < bar),
            false if gate.outside < bar || gate.links.iter().any(barred) => usize::MAX,
            false => gate.links.iter().filter(|link| !link.subtracted).count(),
        }
    });
    let mut lacking: Vec<usize> = lacking.collect();
    let mut reached: Vec<usize> =
        (0..).zip(&lacking).filter(|&(_, &lacks)| lacks == 0).map(|(at, _)| at).collect();
    while let Some(at) = reached.pop() {
        for &(user, guard) in users.get(at).into_iter().flatten() {
            if let Some(lacks) = lacking.get_mut(user).filter(|lacks| **lacks > 0 && guard >= bar) {
                *lacks -= 1;
                reached.extend((*lacks == 0).then_some(user));
            }
        }
    }
    lacking.into_iter().map(|lacks| lacks == 0).collect()
}
