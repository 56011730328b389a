//! An entry of `servers`: how to reach an MCP server, and how calls of its tools become actions.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::is_default;
use crate::policy::given;
use crate::{Problem, limits};

/// An MCP server. With neither `command` nor `url`, it only describes the tools of a server that a
/// gateway beside the client guards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// `stdio` or `http`. It follows from `command` or `url`, so it may be left out.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub transport: Option<Transport>,
    /// The program to run. Here and below, `${NAME}` is a variable of sayso's own environment.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The program's arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The program's environment, beside `PATH`, `HOME` and a few more.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// The program's working folder. By default it is the policy file's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// A Streamable HTTP endpoint.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Sent to that endpoint with every request.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// How long a call waits for its approval before it is answered as pending. 3 seconds by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// Tell the server the client's roots. A server may take those for leave to reach further.
    #[serde(skip_serializing_if = "is_default")]
    pub roots: bool,
    /// Also require the checks that its tools declare in `x-authzen-mapping`.
    #[serde(skip_serializing_if = "is_default")]
    pub coaz: bool,
    /// By the tool's name.
    #[serde(deserialize_with = "crate::json::distinct", skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, ToolMapping>,
}

/// How an MCP server is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// Over a program's standard input and output.
    Stdio,
    /// Streamable HTTP.
    #[serde(alias = "streamable-http")]
    Http,
}

/// A time to hold a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a time such as `30s`")]
pub enum Hold {
    /// In seconds.
    Seconds(f64),
    /// Such as `500ms`, `30s` or `2m`.
    Text(String),
}

/// What a call of one tool does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolMapping {
    /// Such as `read`, `write` or `transfer`. With none, they are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    /// The money that it moves.
    #[serde(deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub spend: Option<SpendMapping>,
    /// What must be allowed besides the tool itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requires: Vec<Required>,
}

/// CEL over `input`, the call's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SpendMapping {
    /// Gives a whole number of the currency's smallest unit.
    pub amount_minor: String,
    /// Gives three capital letters. A fixed one is quoted twice: `"'USD'"`.
    pub currency: String,
}

/// A further check of a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Required {
    /// The action's name, as it is.
    pub action: String,
    /// CEL over `input` that gives `type:id`, or a list of those.
    pub resource: String,
}

impl Hold {
    /// Fails unless it is a time within the limit.
    pub fn duration(&self) -> Result<Duration, Problem> {
        const UNITS: [(&str, f64); 4] = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("", 1.0)];
        let seconds = match self {
            Self::Seconds(seconds) => Some(*seconds),
            Self::Text(text) => UNITS.iter().find_map(|(unit, seconds)| {
                Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * seconds)
            }),
        };
        let hold = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        hold.filter(|hold| *hold <= limits::LONGEST_HOLD).ok_or_else(|| {
            Problem::new(format!("`hold` is a time of up to {} seconds", limits::LONGEST_HOLD.as_secs()))
                .help("write it like `500ms`, `30s` or `2m`")
        })
    }
}

impl Server {
    /// Whether the two would run the same program, or call the same endpoint, in the same way.
    pub fn is_reached_as(&self, other: &Self) -> bool {
        (&self.command, &self.args, &self.env, &self.cwd, &self.url, &self.headers)
            == (&other.command, &other.args, &other.env, &other.cwd, &other.url, &other.headers)
    }

    pub(super) fn check_connection(&self) -> Result<(), Problem> {
        let (runs, calls) = (self.command.is_some(), self.url.is_some());
        let misplaced = [
            ("url", runs && calls, "a server has a `command` or a `url`, not both"),
            ("command", self.command.as_ref().is_some_and(String::is_empty), "`command` is empty"),
            ("url", self.url.as_ref().is_some_and(String::is_empty), "`url` is empty"),
            ("type", self.transport == Some(Transport::Stdio) && !runs, "`type: stdio` needs a `command`"),
            ("type", self.transport == Some(Transport::Http) && !calls, "`type: http` needs a `url`"),
            ("args", !runs && !self.args.is_empty(), "`args` needs a `command`"),
            ("env", !runs && !self.env.is_empty(), "`env` needs a `command`"),
            ("cwd", !runs && self.cwd.is_some(), "`cwd` needs a `command`"),
            ("headers", !calls && !self.headers.is_empty(), "`headers` needs a `url`"),
        ];
        if let Some((key, _, message)) = misplaced.into_iter().find(|(_, is_wrong, _)| *is_wrong) {
            return Err(Problem::new(message).within(key));
        }
        self.hold
            .iter()
            .try_for_each(|hold| hold.duration().map(drop))
            .map_err(|problem| problem.within("hold"))
    }
}
