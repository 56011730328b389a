//! Decides whether an agent may take this exact action now, asks a person when the rules say so,
//! lets the action run at most once, and keeps a receipt.
//!
//! ```
//! use sayso::{ActionRequest, Question, Ruling, Sayso, Status};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), sayso::BoxError> {
//! let sayso = Sayso::in_memory(|asked: &Question| match asked.action.input()["amount"].as_u64() {
//!     Some(..=5000) => Ruling::allow(),
//!     _ => Ruling::ask("Large refunds need finance.", ["maria"]),
//! })
//! .await?;
//! let agent = sayso.agent("support");
//!
//! let refund = ActionRequest::new("refund", "customer", "c1").input(json!({"amount": 12000}));
//! let refund = agent.request(refund).await?;
//! assert_eq!(refund.status, Status::Pending);
//!
//! sayso.user("maria").approve(refund.id()).await?;
//!
//! let pay = async |action: sayso::Action| Ok::<_, String>(format!("paid {}", action.input()["amount"]));
//! assert_eq!(agent.execute(refund.id(), pay).await?.result?, "paid 12000");
//! assert!(agent.execute(refund.id(), pay).await.is_err(), "an action runs only once");
//! # Ok(())
//! # }
//! ```
//!
//! For rules in a file and state on disk, see [`Sayso::builder`], [`store::Sqlite`] and
//! [`file::PolicyFile`].

mod action;
mod apply;
mod ask;
mod audit;
pub mod backup;
mod budget;
mod builder;
mod caller;
mod change;
mod channel;
mod check;
mod clock;
mod consequences;
mod control;
mod delegation;
pub mod digest;
mod directory;
mod error;
mod evaluate;
pub mod file;
mod follow;
pub mod handoff;
mod key;
pub mod limits;
pub mod mcp;
mod metrics;
mod multimap;
mod node;
pub mod oauth;
mod objects;
mod orgs;
mod overview;
mod pace;
mod query;
mod random;
mod ration;
pub mod remote;
mod retention;
mod rights;
mod ruling;
mod scope;
mod session;
mod shares;
mod state;
pub mod store;
mod tally;
pub mod telemetry;
mod token;
mod tuples;
mod units;
mod visible;

pub use async_trait::async_trait;
pub use sayso_policy as policy;

pub use crate::action::{
    AccessOffer, AccessPurpose, AccessStatus, AccessTask, Action, ActionRequest, ActionState, Actor,
    Allowance, Approval, Brief, Consume, Decision, DecisionKind, DecisionMetadata, Delivery, Executed, Flip,
    Headroom, JitPurpose, JitRequest, JitState, JitStatus, Kind, Lease, Level, ListOptions, Listing, Money,
    Notice, PdpDecision, Prerequisite, Purpose, PushPurpose, PushState, PushStatus, Receipt, ReceiptStatus,
    Rejection, Replay, Report, Resource, Review, Risk, Simulation, Started, Status, Submission, Task,
    TaskPurpose, TaskRequest, TaskStatus, Terms, Vote, Waiting,
};
pub use crate::apply::{Applied, Tally};
pub use crate::ask::{
    Asked, AttributeCheck, AttributeQuestion, DecidedBy, HeldPermission, MatchedPolicy, PermissionChecks,
};
pub use crate::audit::{
    AuditEntry, AuditExport, AuditFilter, AuditFinds, AuditFormat, AuditPage, Break, BreakKind, Checkpoint,
    EventSink, Verification, verify_store,
};
pub use crate::budget::BudgetStatus;
pub use crate::builder::Builder;
pub use crate::caller::{Caller, Credential};
pub use crate::channel::Channel;
pub use crate::check::{Check, Properties};
pub use crate::clock::{Clock, Millis, SystemClock};
pub use crate::control::{Cleanup, ControlItem, ControlSource, Inventory, ItemStatus, Killed, SourceError};
pub use crate::delegation::{Bounds, Grant, GrantRequest, GrantState, Revoked};
pub use crate::directory::{
    AgentChanges, AgentState, AttributeDefinition, Entry, Listed, Registration, UserChanges, UserState,
};
pub use crate::error::{Code, Error, MissingScope, Result};
pub use crate::evaluate::{
    APPROVAL_REQUIRED, Evaluation, EvaluationId, Evaluator, NextAction, Permit, Refusal,
};
pub use crate::key::{KeyInfo, KeyUse, Rotation};
pub use crate::metrics::{Metrics, Outcomes};
pub use crate::node::Sayso;
pub use crate::objects::Objects;
pub use crate::orgs::OrganizationInfo;
pub use crate::overview::{InForce, Profile, Reached};
pub use crate::pace::Pacer;
pub use crate::query::Inquiry;
pub use crate::retention::{Purged, Retention};
pub use crate::ruling::{Policy, Question, Requirement, Rules, Ruling, dangerously_allow_all, deny_all};
pub use crate::scope::SCOPES;
pub use crate::session::{Admission, Login};
pub use crate::shares::{Share, Shares};
pub use crate::tally::{Counted, Counts, HOUR};
pub use crate::token::{NewToken, TokenInfo, TokenKind, TokenRequest};
pub use crate::tuples::TupleChanges;
pub use crate::units::{grouped, in_units};
pub use crate::visible::{is_invisible, visible};

/// Any error, as the host's own policies and sinks report it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = concat!(include_str!("../../../README.md"), include_str!("../../../docs/library.md"))]
struct Manual;
