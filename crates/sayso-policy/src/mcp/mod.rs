//! The convention for MCP tools: the action `invoke` on `mcp_tool:<server>/<tool>`.
//!
//! ```
//! use sayso_policy::mcp::{self, Tool};
//!
//! let tool = Tool::new("payments", "refund")?;
//! let one = tool.grant("agent:support".parse()?);
//! assert_eq!(one.to_string(), "mcp_tool:payments/refund#invoke@agent:support");
//!
//! let all = mcp::grant_server("payments", "group:support#member".parse()?)?;
//! assert_eq!(all.to_string(), "mcp_server:payments#invoke@group:support#member");
//! # Ok::<(), sayso_policy::Problem>(())
//! ```

mod coaz;
mod decide;
mod declared;
mod mapping;
mod pin;
mod server;

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

pub(crate) use self::coaz::Coaz;
pub(crate) use self::mapping::CompiledServer;
pub use self::mapping::Mapped;
pub(crate) use self::pin::KeptPin;
pub use self::pin::{Definition, Pin};
pub use self::server::{Hold, Required, Server, SpendMapping, ToolMapping, Transport};
use crate::facts::check_label;
use crate::{ObjectRef, Problem, Request, Subject, SubjectRef, Tuple};

/// The type of a server.
pub const SERVER: &str = "mcp_server";
/// The type of a tool.
pub const TOOL: &str = "mcp_tool";
/// The action of calling a tool, and the relation that grants it.
pub const INVOKE: &str = "invoke";
/// The type of a resource, whose id is `<server>/<uri>`. Its actions are `read`, `subscribe` and `complete`.
pub const RESOURCE: &str = "mcp_resource";
/// The type of a prompt, whose id is `<server>/<name>`. Its actions are `get` and `complete`.
pub const PROMPT: &str = "mcp_prompt";
/// The type of any other method, whose id is `<server>/<method>`. Its action is `call`.
pub const METHOD: &str = "mcp_method";
/// The effect of a call whose tool has no mapping that states its effects. A grant must list it.
pub const UNKNOWN_EFFECT: &str = "unknown";
/// The relation from a tool to a server whose grants it inherits.
pub const PARENT: &str = "parent";

/// One tool of one server. Its text form is `<server>/<tool>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tool(ObjectRef);

impl Tool {
    /// Neither name may hold `:`, `#`, `*` or `/`.
    pub fn new(server: &str, tool: &str) -> Result<Self, Problem> {
        check_segment("server", server)?;
        check_segment("tool", tool)?;
        ObjectRef::new(TOOL, &format!("{server}/{tool}")).map(Self)
    }

    /// The server's name.
    pub fn server(&self) -> &str {
        server_of(self.id()).unwrap_or_default()
    }

    /// The tool's own name.
    pub fn name(&self) -> &str {
        self.id().split_once('/').map_or("", |(_, name)| name)
    }

    /// The resource id.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// The tuple that lets `subject` call this tool.
    pub fn grant(&self, subject: SubjectRef) -> Tuple {
        invoke(self.0.clone(), subject)
    }

    /// The tool and subject of a tuple that [`Tool::grant`] could have made.
    pub fn from_grant(tuple: &Tuple) -> Result<(Self, &SubjectRef), Problem> {
        if tuple.object().kind() != TOOL || tuple.relation() != INVOKE {
            return Err(Problem::new(format!("`{tuple}` does not grant `{INVOKE}` on an `{TOOL}`")));
        }
        Ok((tuple.object().id().parse()?, tuple.subject()))
    }

    /// The question whether `agent` may call this tool, for [`Snapshot::decide`](crate::Snapshot::decide).
    pub fn request<'a>(&'a self, agent: &'a str) -> Request<'a> {
        Request::new(Subject::Agent(agent), INVOKE, TOOL, self.id())
    }

    /// The same question as the body of an AuthZEN evaluation.
    pub fn evaluation(&self, agent: &str) -> Value {
        json!({
            "subject": {"type": "agent", "id": agent},
            "action": {"name": INVOKE},
            "resource": {"type": TOOL, "id": self.id()},
        })
    }

    /// The tool and agent of an evaluation that [`Tool::evaluation`] could have made.
    pub fn from_evaluation(evaluation: &Value) -> Result<(Self, &str), Problem> {
        let text = |pointer| evaluation.pointer(pointer).and_then(Value::as_str);
        let parts = ["/subject/type", "/subject/id", "/action/name", "/resource/type", "/resource/id"];
        match parts.map(text) {
            [Some("agent"), Some(agent), Some(INVOKE), Some(TOOL), Some(id)] => Ok((id.parse()?, agent)),
            _ => Err(Problem::new(format!("the evaluation is not an agent's `{INVOKE}` of an `{TOOL}`"))),
        }
    }
}

impl FromStr for Tool {
    type Err = Problem;

    fn from_str(id: &str) -> Result<Self, Problem> {
        let Some((server, tool)) = id.split_once('/') else {
            return Err(Problem::new(format!("`{id}` names no server")).help("write it as `server/tool`"));
        };
        Self::new(server, tool)
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

/// The tuple that lets `subject` call every tool of `server`, present and future.
pub fn grant_server(server: &str, subject: SubjectRef) -> Result<Tuple, Problem> {
    check_segment("server", server)?;
    Ok(invoke(ObjectRef::new(SERVER, server)?, subject))
}

fn invoke(object: ObjectRef, subject: SubjectRef) -> Tuple {
    Tuple { object, relation: INVOKE.into(), subject, condition: None }
}

/// Checks that a name can stand in an id and in a URL's path.
pub fn check_server_name(name: &str) -> Result<(), Problem> {
    check_label("a server's name", name)?;
    if matches!(name, "." | "..") || name.trim() != name {
        return Err(Problem::new(format!("`{name}` cannot be a server's name")));
    }
    check_segment("server", name)
}

/// The server that a tool's id names.
pub(crate) fn server_of(tool: &str) -> Option<&str> {
    tool.split_once('/').map(|(server, _)| server).filter(|server| !server.is_empty())
}

/// Checks the id of a built-in server or tool in a tuple.
pub(crate) fn check_object(object: &ObjectRef) -> Result<(), Problem> {
    match (object.kind(), object.id().split_once('/')) {
        (SERVER, _) => check_segment("server", object.id()),
        (TOOL, Some((server, tool))) if tool.contains('*') => {
            Err(Problem::new(format!("`{object}` is one tool, not a pattern"))
                .help(format!("to grant every tool, use `{SERVER}:{server}`")))
        }
        (TOOL, Some((server, _))) => check_segment("server", server),
        _ => Ok(()),
    }
}

fn check_segment(what: &str, name: &str) -> Result<(), Problem> {
    match name.chars().find(|c| matches!(c, ':' | '#' | '*' | '/')) {
        Some(c) => Err(Problem::new(format!("the {what} name `{name}` holds `{c}`"))),
        None if name.is_empty() => Err(Problem::new(format!("the {what} name is empty"))),
        None => Ok(()),
    }
}
