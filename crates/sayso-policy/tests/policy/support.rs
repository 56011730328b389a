//! Short ways to build snapshots and ask them things.

use sayso_policy::{
    Decision, Denial, Document, Fact, Page, Paged, Request, Snapshot, Subject, SubjectRef, Tuple, json,
};
use serde_json::{Value, json};

pub(crate) const HEADER: &str = "model\n  schema 1.1\n";

/// One cell of a table that is written in JSON.
pub(crate) type Values = Vec<Value>;

/// A snapshot of a policy file.
pub(crate) fn load(yaml: &str) -> Snapshot {
    serde_saphyr::from_str::<Document>(yaml).unwrap().into_snapshot().unwrap()
}

/// A snapshot of a policy file in JSON, or the first thing that is wrong with it.
pub(crate) fn try_load(document: Value) -> Result<Snapshot, String> {
    let document: Document = serde_json::from_value(document).map_err(|error| error.to_string())?;
    document.into_snapshot().map_err(|problems| problems[0].to_string())
}

/// The next snapshot, with these facts put.
pub(crate) fn with(snapshot: &Snapshot, facts: impl IntoIterator<Item = Fact>) -> Snapshot {
    let mut editor = snapshot.edit();
    facts.into_iter().for_each(|fact| editor.put(fact).unwrap());
    editor.finish()
}

pub(crate) fn tuple(text: &str) -> Tuple {
    text.parse().unwrap()
}

pub(crate) fn subject(text: &str) -> SubjectRef {
    text.parse().unwrap()
}

pub(crate) fn object(value: Value) -> json::Object {
    serde_json::from_value(value).unwrap()
}

/// Reads `user:ann|read|doc:1`. The resource's id starts after the last `:`.
pub(crate) fn request(text: &str) -> Request<'_> {
    let [subject, action, resource] = text.split('|').collect::<Vec<_>>()[..] else { panic!("{text}") };
    let ((kind, id), (resource_type, resource_id)) =
        (subject.split_once(':').unwrap(), resource.rsplit_once(':').unwrap());
    Request::new(Subject::new(kind, id).unwrap(), action, resource_type, resource_id)
}

/// Every page of a listing, joined.
pub(crate) fn pages<T, E>(
    limit: usize,
    mut list: impl FnMut(Page<'_>) -> Result<Paged<T>, E>,
) -> Result<Vec<T>, E> {
    let (mut all, mut after) = (Vec::new(), String::new());
    loop {
        let Paged { items, next } = list(Page { after: &after, limit })?;
        assert!(items.len() == limit || items.len() < limit && next.is_none(), "a page is short or long");
        assert!(!items.is_empty() || all.is_empty(), "a page promised more than there is");
        all.extend(items);
        match next {
            Some(next) => after = next,
            None => return Ok(all),
        }
    }
}

/// Ordered so that `or` is the maximum and `and` the minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Truth {
    False,
    Unknown,
    True,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

/// One policy's matchers and condition, loaded as an allow and as a deny to show all three values.
pub(crate) struct Probe {
    allow: Snapshot,
    deny: Snapshot,
}

impl Probe {
    pub(crate) fn new(policy: Value) -> Result<Self, String> {
        let base = json!({
            "org": "acme",
            "agents": [{"id": "bot", "name": "Bot", "capabilities": ["Tool:Search-Web", "docs.*"],
                "attributes": {"team": "support"}}],
            "users": [{"id": "ann", "email": "ann@example.com", "roles": ["editor"],
                "attributes": {"team": "finance"}}],
            "roles": {"editor": ["Wiki:Edit"]},
            "resources": [{"type": "Doc", "id": "1", "attributes": {"owner": "ann", "barred": ["Purge-All"]}}],
            "tuples": ["group:ops#member@user:ann"],
        });
        let loaded = |effect: &str, others: &[Value]| {
            let (mut document, mut policy) = (base.clone(), policy.clone());
            (policy["name"], policy["effect"]) = ("probe".into(), effect.into());
            document["policies"] = [others, &[policy]].concat().into();
            try_load(document)
        };
        Ok(Self {
            allow: loaded("allow", &[])?,
            deny: loaded("deny", &[json!({"name": "everything", "effect": "allow"})])?,
        })
    }

    pub(crate) fn when(source: &str) -> Self {
        Self::new(json!({"when": source})).unwrap_or_else(|problem| panic!("{source}: {problem}"))
    }

    pub(crate) fn leaf(path: &str, operator: &str, value: Value) -> Self {
        Self::new(json!({"conditions": {"subject": path, "operator": operator, "value": value}})).unwrap()
    }

    /// The policy's value, or why it has none. Asserts that an allow counts only on true.
    pub(crate) fn test(&self, request: &Request<'_>) -> Result<bool, String> {
        let value = match self.deny.decide(request) {
            Decision::Deny(Denial::Policy(applied)) => applied.unknown.map_or(Ok(true), Err),
            Decision::Allow(_) => Ok(false),
            other => panic!("{other:?}"),
        };
        assert_eq!(self.allow.decide(request).is_allow(), value == Ok(true), "{request:?}");
        value
    }

    pub(crate) fn truth(&self, request: &Request<'_>) -> Truth {
        self.test(request).map_or(Truth::Unknown, Truth::from)
    }

    pub(crate) fn on_input(&self, input: &Value) -> Truth {
        self.truth(&request("agent:bot|read|doc:1").input(input))
    }

    /// All that both explanations say.
    pub(crate) fn explained(&self, request: &Request<'_>) -> String {
        [&self.allow, &self.deny].map(|one| serde_json::to_string(&one.explain(request)).unwrap()).concat()
    }
}

/// Runs `work` on a thread with the stack that Rust gives by default.
pub(crate) fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}
