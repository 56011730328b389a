//! The decision behind sayso: may this subject take this action on this resource?
//!
//! A [`Snapshot`] holds one organization's relationships, attributes and policies in memory. It
//! does no I/O and reads no clock, and questions to it take no lock.
//!
//! ```
//! use sayso_policy::{Agent, Fact, Request, Snapshot, Subject};
//!
//! let mut editor = Snapshot::default().edit();
//! editor.put(Fact::Agent(Agent::new("support")))?;
//! editor.put(Fact::Tuple("mcp_server:payments#invoke@agent:support".parse()?))?;
//! let snapshot = editor.finish();
//!
//! let request = Request::new(Subject::Agent("support"), "invoke", "mcp_tool", "payments/refund");
//! assert!(snapshot.decide(&request).is_allow());
//! # Ok::<(), sayso_policy::Problem>(())
//! ```

mod attributes;
mod coverage;
mod decide;
mod decision;
mod delegated;
mod destination;
mod document;
mod explain;
mod expression;
mod facts;
mod graph;
mod issuer;
pub mod json;
pub mod limits;
pub mod mcp;
pub mod model;
mod money;
mod overlay;
mod page;
mod permissions;
mod policy;
mod posed;
mod problem;
mod relations;
mod request;
mod search;
mod slug;
mod snapshot;
mod summary;
mod text;
mod tuple;
mod users;

pub use crate::coverage::Coverage;
pub use crate::decision::{Answer, Applied, Decision, Denial, Doubt, Grant, Outcome};
pub use crate::destination::{Destination, Secret};
pub use crate::document::Document;
pub use crate::explain::{Explanation, Reason};
pub use crate::facts::{
    Agent, AuthzSettings, AutoApprove, Budget, Fact, IdentityType, JitSettings, KillSwitch, Origin, Resource,
    Role, Settings, Status, User,
};
pub use crate::graph::{Expansion, Operator};
pub use crate::issuer::{Issuer, Workload, is_loopback};
pub use crate::model::Model;
pub use crate::money::{Money, moves_money};
pub use crate::page::{Page, Paged};
pub use crate::policy::{
    Conditions, Effect, Limit, Obligation, ObligationType, OneOrMany, Per, Policy, SUPPORTED_OBLIGATIONS,
};
pub use crate::posed::{Posed, WHOLE_CONTEXT};
pub use crate::problem::{Problem, Span};
pub use crate::relations::{Holders, Relations, Unanswered};
pub use crate::request::{Connection, Request, Subject};
pub use crate::slug::{Capability, Slug, canonical};
pub use crate::snapshot::{Editor, Organization, Snapshot};
pub use crate::text::without_byte_order_mark;
pub use crate::tuple::{ObjectRef, SubjectRef, Tuple, TupleCondition};
