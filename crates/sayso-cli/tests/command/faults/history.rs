//! What happened in a run. Every time is since its start, on the test's own monotonic clock.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::Value;

#[derive(Default)]
pub(super) struct History {
    pub(super) calls: Vec<Call>,
    /// In order. No two overlap.
    pub(super) faults: Vec<Fault>,
    /// For each node, the state that it gave of every action at the end, by idempotency key.
    pub(super) actions: Vec<BTreeMap<String, Value>>,
    /// Oldest first.
    pub(super) audit: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) op: Op,
    pub(super) node: usize,
    /// The tuple or token that it makes, revokes or relies on. None is granted twice, and one whose
    /// grant has an unknown outcome is never revoked, so a revoke is final.
    pub(super) grant: String,
    /// The idempotency key of its action, if it has one.
    pub(super) action: String,
    pub(super) began: Duration,
    pub(super) ended: Duration,
    pub(super) outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Op {
    WriteTuple,
    DeleteTuple,
    IssueToken,
    RevokeToken,
    Evaluate,
    Request,
    Approve,
    Reject,
    Lease,
    Consume,
    Start,
    Receipt,
}

impl Op {
    pub(super) const ALL: [Self; 12] = {
        use Op::*;
        [
            WriteTuple,
            DeleteTuple,
            IssueToken,
            RevokeToken,
            Evaluate,
            Request,
            Approve,
            Reject,
            Lease,
            Consume,
            Start,
            Receipt,
        ]
    };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// Done or allowed, with the answer. That of a consume or a start is its executor, which no
    /// other call has.
    Yes(Value),
    /// Denied, or refused for the state of its action or token.
    No,
    /// A 503, a broken connection or no answer in time. It may take effect, even later.
    Unknown,
    /// An answer that no fault excuses, such as a 404 or a 500.
    Wrong(String),
}

impl Outcome {
    pub(super) fn yes(&self) -> Option<&Value> {
        if let Self::Yes(answer) = self { Some(answer) } else { None }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub(super) kind: Kind,
    pub(super) node: usize,
    pub(super) began: Duration,
    pub(super) ended: Duration,
    /// Whether a caller saw the effect that it is meant to have.
    pub(super) was_felt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Kill,
    KillAll,
    Pause,
    BlackHole,
    Reset,
    DatabaseCrash,
    LostWrite,
    LostRevoke,
    LostConsume,
}

impl Kind {
    pub(super) const ALL: [Self; 9] = {
        use Kind::*;
        [Kill, KillAll, Pause, BlackHole, Reset, DatabaseCrash, LostWrite, LostRevoke, LostConsume]
    };
}

pub(super) struct Entry {
    pub(super) id: i64,
    pub(super) event: String,
    pub(super) target: String,
}

impl History {
    /// The calls of these kinds that were answered yes, each with its answer.
    pub(super) fn acknowledged(&self, ops: &[Op]) -> impl Iterator<Item = (&Call, &Value)> {
        let calls = self.calls.iter().filter(|call| ops.contains(&call.op));
        calls.filter_map(|call| Some((call, call.outcome.yes()?)))
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:12}{:>8}{:>8}{:>8}", "", "yes", "no", "unknown")?;
        for op in Op::ALL {
            let count =
                |outcome| self.calls.iter().filter(|call| call.op == op && call.outcome == outcome).count();
            let (yes, name) = (self.acknowledged(&[op]).count(), format!("{op:?}"));
            writeln!(f, "{name:12}{yes:8}{:8}{:8}", count(Outcome::No), count(Outcome::Unknown))?;
        }
        self.faults.iter().try_for_each(|fault| writeln!(f, "{fault}"))?;
        write!(f, "{} audit entries", self.audit.len())
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { op, node, grant, action, began, ended, .. } = self;
        write!(
            f,
            "{op:?} of {} at node {node}, {began:.4?} to {ended:.4?}",
            format!("{grant} {action}").trim()
        )
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (node {}), {:.2?} to {:.2?}", self.kind, self.node, self.began, self.ended)
    }
}
