//! The action cycle: request, verdict, lease, consume, receipt.
//!
//! Each operation is a [`step::Transition`], and all of the cycle's rules are in those.

mod access;
mod asker;
mod brief;
mod budget;
mod call;
mod decide;
mod expire;
mod id;
mod inspect;
mod jit;
mod open;
mod outbox;
mod progress;
mod purpose;
mod push;
mod quota;
mod reads;
mod recent;
mod records;
mod replay;
mod request;
mod run;
mod step;
mod submit;
mod tool;
mod verdict;
mod waiters;

pub(crate) use self::access::{APPROVAL, Unredeemed};
pub use self::access::{AccessOffer, AccessStatus, AccessTask, Submission};
pub use self::brief::Brief;
pub use self::budget::{Allowance, Headroom};
pub(crate) use self::id::new_id;
pub use self::inspect::{ListOptions, Listing, Waiting};
pub(crate) use self::jit::Tasks;
pub use self::jit::{JitRequest, JitState, JitStatus, Review, Task, TaskRequest, TaskStatus};
pub use self::outbox::{Delivery, Notice};
pub use self::purpose::{
    AccessPurpose, JitPurpose, Kind, Level, PdpDecision, Purpose, PushPurpose, Risk, TaskPurpose,
};
pub use self::push::{PushState, PushStatus};
pub(crate) use self::reads::Reads;
pub(crate) use self::recent::Recent;
pub use self::records::{
    ActionState, Approval, Decision, DecisionKind, DecisionMetadata, Lease, Prerequisite, Receipt,
    ReceiptStatus, Rejection, Started, Status, Vote,
};
pub use self::replay::{Flip, Replay};
pub use self::request::{Action, ActionRequest, Actor, Resource};
pub use self::run::{Consume, Executed, Report};
pub use self::submit::Simulation;
pub(crate) use self::tool::effect_of;
pub use self::verdict::Terms;
pub(crate) use self::waiters::Waiters;
pub use sayso_policy::Money;
