//! The action cycle: request, verdict, lease, consume, receipt.
//!
//! Each operation is a [`step::Transition`], and all of the cycle's rules are in those.

mod decide;
mod inspect;
mod recent;
mod records;
mod request;
mod run;
mod step;
mod submit;
mod verdict;
mod waiters;

pub use self::inspect::{ListOptions, Listing, Waiting};
pub(crate) use self::recent::Recent;
pub use self::records::{
    ActionState, Approval, Decision, DecisionKind, DecisionMetadata, Lease, Prerequisite, Receipt,
    ReceiptStatus, Rejection, Started, Status, Vote,
};
pub use self::request::{Action, ActionRequest, Actor, Money, Resource};
pub use self::run::{Consume, Executed, Report};
pub use self::submit::Simulation;
pub use self::verdict::Terms;
pub(crate) use self::waiters::Waiters;
