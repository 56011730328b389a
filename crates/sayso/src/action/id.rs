//! The ids of new records.

use std::sync::atomic::{AtomicU32, Ordering};

use uuid::Uuid;

/// How many ids follow one another before the next run begins at a random place.
const RUN: u32 = 1 << 12;

/// A UUID with 90 random bits of its own. Its first 32 count up from a random start, so that a run of
/// ids lands on one page of an index, where wholly random ids would each dirty another.
pub(crate) fn new_id(prefix: &str) -> String {
    static LAST: AtomicU32 = AtomicU32::new(RUN - 1);
    let random = Uuid::new_v4();
    let (start, second, third, rest) = random.as_fields();
    let next = |last: u32| if last % RUN == RUN - 1 { start - start % RUN } else { last + 1 };
    let last = LAST.update(Ordering::Relaxed, Ordering::Relaxed, next);
    format!("{prefix}_{}", Uuid::from_fields(next(last), second, third, rest))
}
