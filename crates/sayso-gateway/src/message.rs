//! JSON-RPC messages, and the revisions of MCP.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json::{Keys, Object, Raw, check_unambiguous, raw};
use crate::limits;

/// The revisions that open with `initialize`, oldest first.
pub(crate) const LEGACY: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", LAST_LEGACY];
pub(crate) const LAST_LEGACY: &str = "2025-11-25";
/// The revision in which every request names its own.
pub(crate) const MODERN: &str = "2026-07-28";

pub(crate) const META: &str = "_meta";
pub(crate) const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
pub(crate) const PROGRESS_TOKEN: &str = "progressToken";

pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const INITIALIZED: &str = "notifications/initialized";
pub(crate) const DISCOVER: &str = "server/discover";
pub(crate) const CALL: &str = "tools/call";
pub(crate) const LISTEN: &str = "subscriptions/listen";
pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";

pub(crate) mod code {
    pub(crate) const PARSE: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const NO_METHOD: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL: i64 = -32603;
    /// As COAZ prescribes.
    pub(crate) const DENIED: i64 = -32001;
    pub(crate) const HEADER_MISMATCH: i64 = -32020;
    pub(crate) const NO_CAPABILITY: i64 = -32021;
    pub(crate) const NO_VERSION: i64 = -32022;
}

const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
/// The members of `params` that the gateway decides on.
const DECISIVE: [&str; 10] = [
    META,
    "name",
    "arguments",
    "uri",
    "ref",
    "task",
    "taskId",
    "requestState",
    "inputResponses",
    "notifications",
];

/// A request, a notification or a response.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message {
    pub(crate) id: Option<Raw>,
    /// Empty in a response.
    pub(crate) method: String,
    pub(crate) params: Object,
    /// All else: a response's `result` or `error`, and members that the gateway does not know.
    pub(crate) rest: Object,
}

/// An error of the gateway's own.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RpcError {
    pub(crate) code: i64,
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<Value>,
}

impl RpcError {
    pub(crate) fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_REQUEST, message)
    }

    pub(crate) fn params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub(crate) fn unsupported(requested: &str, supported: &[&str]) -> Self {
        let data = Some(json!({"supported": supported, "requested": requested}));
        Self { data, ..Self::new(code::NO_VERSION, "Unsupported protocol version") }
    }

    pub(crate) fn answering(self, id: Option<Raw>) -> Message {
        Message { id, rest: Object(vec![("error".into(), raw(&self))]), ..Message::default() }
    }
}

/// What a client sent in one line or body. Each part is a message, or the answer that refuses it.
pub(crate) enum Received {
    One(Result<Message, Message>),
    Batch(Vec<Result<Message, Message>>),
}

impl Received {
    pub(crate) fn parse(bytes: &[u8]) -> Self {
        let refuse = |error: RpcError| Self::One(Err(error.answering(None)));
        let Ok(text) = str::from_utf8(bytes) else {
            return refuse(RpcError::new(code::PARSE, "the message is not UTF-8"));
        };
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if !text.starts_with('[') {
            return Self::One(Message::from_client(text));
        }
        match serde_json::from_str::<Vec<&RawValue>>(text) {
            Ok(all) if (1..=limits::BATCH).contains(&all.len()) => {
                Self::Batch(all.iter().map(|one| Message::from_client(one.get())).collect())
            }
            Ok(_) => refuse(RpcError::invalid(format!("a batch has 1 to {} messages", limits::BATCH))),
            Err(error) => refuse(unreadable(&error)),
        }
    }
}

fn unreadable(error: &serde_json::Error) -> RpcError {
    match error.is_data() {
        true => RpcError::invalid("a message is an object, and has no key twice"),
        false => RpcError::new(code::PARSE, format!("the message is not JSON: {error}")),
    }
}

impl Message {
    pub(crate) fn new(method: &str, params: &Value) -> Self {
        Self {
            method: method.into(),
            params: Object::of(&raw(params)).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(crate) fn with_result(result: &impl Serialize) -> Self {
        Self { rest: Object(vec![("result".into(), raw(result))]), ..Self::default() }
    }

    /// Whatever is refused here is never passed on, since the server might read it differently.
    fn from_client(text: &str) -> Result<Self, Self> {
        let object: Object =
            serde_json::from_str(text).map_err(|error| unreadable(&error).answering(None))?;
        let is_id = |id: &&RawValue| {
            id.get().starts_with('"')
                || id.get().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
        };
        let id = object.raw("id").filter(is_id).map(ToOwned::to_owned);
        // A response's id is the server's, and the client may have a request of its own under it.
        let is_response = !object.has("method") && (object.has("result") || object.has("error"));
        let refuse = |why: String| RpcError::invalid(why).answering(id.clone().filter(|_| !is_response));
        let misspelt = |key: &str| refuse(format!("a key differs from `{key}` only in case"));
        check_unambiguous(text, Keys::InAnyCase).map_err(|error| refuse(error.to_string()))?;
        if object.get::<String>("jsonrpc").as_deref() != Some("2.0") {
            return Err(refuse("`jsonrpc` must be \"2.0\"".into()));
        }
        if id.is_none() && object.raw("id").is_some() {
            return Err(refuse("an `id` is a string or an integer".into()));
        }
        object.lookalike(&ENVELOPE).map_or(Ok(()), |key| Err(misspelt(key)))?;
        let message = Self::of(object).ok_or_else(|| {
            refuse("a message has a `method` with an object as `params`, or a `result` or an `error`".into())
        })?;
        message.params.lookalike(&DECISIVE).map_or(Ok(()), |key| Err(misspelt(key)))?;
        Ok(message)
    }

    /// The messages in what a server sent. Anything else in it, such as a line of its log, is dropped.
    pub(crate) fn from_server(bytes: &[u8]) -> Vec<Self> {
        // The check alone is many times quicker than the mending.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let objects = match text.starts_with('[') {
            true => serde_json::from_str(text),
            false => serde_json::from_str(text).map(|one: Object| vec![one]),
        };
        let readable =
            objects.unwrap_or_default().into_iter().filter(|one| one.lookalike(&ENVELOPE).is_none());
        readable.filter_map(Self::of).collect()
    }

    fn of(mut rest: Object) -> Option<Self> {
        rest.remove("jsonrpc");
        let id = rest.remove("id").filter(|id| id.get() != "null");
        let params = rest.remove("params").filter(|params| params.get() != "null");
        let Some(method) = rest.remove("method") else {
            let is_response = rest.raw("result").is_some() || rest.has("error");
            rest.remove(if rest.has("error") { "result" } else { "error" });
            return is_response.then(|| Self { id, rest, ..Self::default() });
        };
        // With one of these, the other side might take it for a response.
        rest.0.retain(|(key, _)| key != "result" && key != "error");
        let method = serde_json::from_str::<String>(method.get()).ok().filter(|name| !name.is_empty())?;
        Some(Self {
            id,
            method,
            params: params.map_or(Some(Object::default()), |all| Object::of(&all))?,
            rest,
        })
    }

    pub(crate) fn is_response(&self) -> bool {
        self.method.is_empty()
    }

    pub(crate) fn is_request(&self) -> bool {
        !self.is_response() && self.id.is_some()
    }

    /// A member of `params._meta`.
    pub(crate) fn meta(&self, key: &str) -> Option<Raw> {
        self.params.get::<Object>(META)?.remove(key).filter(|value| value.get() != "null")
    }

    /// Whether it names its own revision, as only a modern request does.
    pub(crate) fn is_modern(&self) -> bool {
        self.meta(VERSION).is_some()
    }

    pub(crate) fn result(&self) -> Option<Object> {
        self.rest.get("result")
    }

    pub(crate) fn error_code(&self) -> Option<i64> {
        self.rest.get::<Object>("error")?.get("code")
    }

    /// It as one line, with no end of line.
    pub(crate) fn write(&self, line: &mut Vec<u8>) {
        let start = line.len();
        line.reserve(
            128 + self
                .params
                .0
                .iter()
                .chain(&self.rest.0)
                .map(|(_, value)| value.get().len() + 32)
                .sum::<usize>(),
        );
        line.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        let mut member = |key: &str, write: &dyn Fn(&mut Vec<u8>) -> serde_json::Result<()>| {
            line.push(b',');
            // Writing to memory cannot fail.
            _ = serde_json::to_writer(&mut *line, key);
            line.push(b':');
            _ = write(line);
        };
        if self.id.is_some() || self.is_response() {
            member("id", &|line| serde_json::to_writer(line, &self.id));
        }
        if !self.is_response() {
            member("method", &|line| serde_json::to_writer(line, &self.method));
        }
        if !self.params.0.is_empty() || self.is_request() {
            member("params", &|line| serde_json::to_writer(line, &self.params));
        }
        self.rest.0.iter().for_each(|(key, value)| member(key, &|line| serde_json::to_writer(line, value)));
        line.push(b'}');
        // In JSON these can only be white space. Left in, they would start a message that nobody checked.
        let written = line.get_mut(start..).unwrap_or_default();
        if memchr::memchr2(b'\n', b'\r', written).is_some() {
            written.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        }
    }

    /// It between these two, such as those of an event.
    pub(crate) fn framed(&self, before: &str, after: &str) -> Vec<u8> {
        let mut bytes = before.as_bytes().to_vec();
        self.write(&mut bytes);
        bytes.extend_from_slice(after.as_bytes());
        bytes
    }
}

pub(crate) fn no_batches() -> Message {
    RpcError::invalid("this revision of MCP has no batches").answering(None)
}

/// The responses to a batch.
pub(crate) fn array(messages: &[Message]) -> Vec<u8> {
    let items: Vec<_> = messages.iter().map(|message| message.framed("", "")).collect();
    [b"[", items.join(&b',').as_slice(), b"]"].concat()
}

/// An id in a form that is equal for equal ids, however they were escaped.
pub(crate) fn id_key(id: &RawValue) -> String {
    serde_json::from_str::<String>(id.get()).map_or_else(|_| id.get().into(), |text| format!("\"{text}"))
}
