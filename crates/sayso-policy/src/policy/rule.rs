//! A policy, checked and ready to evaluate.

use std::sync::Arc;

use super::sieve::{Clue, clues_of_patterns};
use super::tree::Tree;
use super::when::When;
use super::{Effect, OneOrMany, Policy};
use crate::attributes::{self, Attributes, Root};
use crate::facts::check_label;
use crate::slug::is_definite;
use crate::{Applied, Problem, Subject, SubjectRef, canonical, limits};

const HIGHEST_PRIORITY: u16 = 1000;

/// Why a policy is neither true nor false. Names attributes and types, never values.
pub(crate) type Unknown = String;

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) policy: Policy,
    /// In canonical form. `None` matches any.
    pub(super) resource_types: Option<Vec<String>>,
    pub(super) actions: Option<Vec<String>>,
    for_users: bool,
    for_agents: bool,
    tree: Option<Tree>,
    when: Option<When>,
    pub(super) clues: Vec<Clue>,
    pub(crate) summary: Option<When>,
}

impl Rule {
    pub(crate) fn compile(policy: Policy) -> Result<Arc<Self>, Problem> {
        let key = |key: &'static str| move |problem: Problem| problem.within(key);
        check_fields(&policy)?;
        let resource_types = names(policy.resource_type.as_ref()).map_err(key("resource_type"))?;
        let actions = names(policy.action.as_ref()).map_err(key("action"))?;
        let mut roots = Vec::new();
        let tree = policy.conditions.as_ref().map(|tree| Tree::compile(tree, &mut roots)).transpose();
        let tree = tree.map_err(key("conditions"))?.flatten();
        let when = policy.when.as_deref().map(|source| When::compile(source, &mut roots)).transpose();
        let when = when.map_err(key("when"))?;
        let (for_users, for_agents) = (!roots.contains(&Root::Agent), !roots.contains(&Root::User));
        if !for_users && !for_agents {
            return Err(Problem::new(format!("policy `{}` reads both `agent` and `user`", policy.name))
                .help("a subject is one or the other; split the policy, or use `subject`"));
        }
        // What it reads has no bearing on whom the policy is about.
        let summary = policy.summary.as_deref().map(|source| When::compile(source, &mut Vec::new()));
        let summary = summary.transpose().map_err(key("summary"))?;
        // Each pair of a type and an action has a sieve of its own, which copies the clue.
        let count = |names: &Option<Vec<String>>| names.as_ref().map_or(1, Vec::len);
        let is_cheap = |clue: &Clue| clue.len().min(count(&resource_types) * count(&actions)) <= 4;
        let clues = (policy.resource.iter().flat_map(|patterns| clues_of_patterns(patterns)))
            .chain(tree.iter().flat_map(Tree::clues))
            .chain(when.iter().flat_map(When::clues))
            .filter(is_cheap)
            .collect();
        Ok(Arc::new(Self {
            policy,
            resource_types,
            actions,
            for_users,
            for_agents,
            tree,
            when,
            clues,
            summary,
        }))
    }

    /// A policy on `user.` is not about agents at all, which is not the same as being unknown.
    #[inline]
    pub(crate) fn concerns(&self, subject: Subject<'_>) -> bool {
        match subject {
            Subject::User(_) => self.for_users,
            Subject::Agent(_) => self.for_agents,
        }
    }

    /// The members of a request's context that it reads.
    pub(crate) fn context_read(&self) -> impl Iterator<Item = &str> {
        self.paths().filter_map(|(root, keys)| attributes::member_of_context(root, keys))
    }

    pub(crate) fn reads_agents_name(&self) -> bool {
        let is_name = |keys: &[String]| keys.first().is_none_or(|key| key == "name");
        self.for_agents
            && self.paths().any(|(root, keys)| matches!(root, Root::Agent | Root::Subject) && is_name(keys))
    }

    fn paths(&self) -> impl Iterator<Item = (Root, &[String])> {
        self.tree.iter().flat_map(Tree::paths).chain(self.when.iter().flat_map(When::paths))
    }

    /// Whether the resource's id matches, which with no id is unknown.
    pub(crate) fn matches_id(&self, id: &str) -> Result<bool, Unknown> {
        match &self.policy.resource {
            None => Ok(true),
            Some(_) if id.is_empty() => Err("`resource.id` is missing".into()),
            Some(patterns) => Ok(patterns.iter().any(|pattern| glob_matches(pattern, id))),
        }
    }

    /// An allow applies when it is true, and any other policy unless it is false.
    #[inline]
    pub(super) fn apply(&self, attributes: &Attributes<'_>) -> Option<Applied<'_>> {
        if !self.concerns(attributes.request.subject) {
            return None;
        }
        match (self.test(attributes), self.policy.effect) {
            (Ok(false), _) | (Err(_), Effect::Allow) => None,
            (applies, _) => Some(Applied { policy: &self.policy, unknown: applies.err() }),
        }
    }

    /// For a request whose type, action and kind of subject match.
    #[inline]
    pub(crate) fn test(&self, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        let id = self.matches_id(attributes.request.resource_id);
        if attributes.request.foreseen {
            return self.foresee(id, attributes);
        }
        let tree = and(id, || self.tree.as_ref().map_or(Ok(true), |tree| tree.test(attributes)));
        and(tree, || self.when.as_ref().map_or(Ok(true), |when| when.test(attributes)))
    }

    /// What cannot be told before the call is taken to fall in the caller's favour.
    #[cold]
    fn foresee(&self, id: Result<bool, Unknown>, attributes: &Attributes<'_>) -> Result<bool, Unknown> {
        let (tree, when) = (self.tree.as_ref(), self.when.as_ref());
        let so_far = and(id, || tree.map_or(Ok(true), |tree| tree.foresee(attributes)));
        match and(so_far, || when.map_or(Ok(true), |when| when.foresee(attributes))) {
            Err(_) if tree.is_some_and(Tree::varies) || when.is_some_and(When::varies) => {
                Ok(self.policy.effect == Effect::Allow)
            }
            fixed => fixed,
        }
    }
}

/// False if either is false, else unknown if either is.
#[inline]
fn and(left: Result<bool, Unknown>, right: impl FnOnce() -> Result<bool, Unknown>) -> Result<bool, Unknown> {
    match left {
        Ok(false) => Ok(false),
        Ok(true) => right(),
        Err(unknown) => {
            if right() == Ok(false) {
                Ok(false)
            } else {
                Err(unknown)
            }
        }
    }
}

fn glob_matches(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

/// A name that no request could have would make a deny that never applies, so it is refused.
fn names(written: Option<&OneOrMany<String>>) -> Result<Option<Vec<String>>, Problem> {
    let Some(written) = written else { return Ok(None) };
    let mut names = Vec::new();
    for name in written.iter().filter(|name| *name != "*") {
        names.push(canonical(name).into_owned());
        if !is_definite(&canonical(name)) || name.contains(',') {
            return Err(Problem::new(format!("`{name}` is not one name"))
                .help("give a name, a list of names such as `[read, write]`, or \"*\" alone"));
        }
    }
    let any = names.len() < written.len();
    names.sort();
    names.dedup();
    Ok((!any).then_some(names))
}

fn check_fields(policy: &Policy) -> Result<(), Problem> {
    let fault = |key: &str, message: String| Err(Problem::new(message).within(key));
    check_label("a policy's name", &policy.name).map_err(|problem| problem.within("name"))?;
    if policy.priority > HIGHEST_PRIORITY {
        return fault("priority", format!("`priority` is 0 to {HIGHEST_PRIORITY}"));
    }
    let lists = [
        ("resource_type", &policy.resource_type),
        ("action", &policy.action),
        ("resource", &policy.resource),
    ];
    for (key, list) in lists {
        if list.as_ref().is_some_and(|list| list.is_empty() || list.iter().any(String::is_empty)) {
            return fault(key, format!("`{key}` is empty, so the policy would match nothing"));
        }
    }
    for (pattern, kind) in policy.resource.iter().flat_map(|all| all.iter()).flat_map(|pattern| {
        policy.resource_type.iter().flat_map(|all| all.iter()).map(move |kind| (pattern, kind))
    }) {
        if let Some(id) = pattern.strip_prefix(kind.as_str()).and_then(|rest| rest.strip_prefix(':')) {
            let problem = Problem::new(format!(
                "`resource` matches the id alone, and `{pattern}` starts with the type"
            ));
            return Err(problem.help(format!("did you mean `{id}`?")).within("resource"));
        }
    }
    for (key, given) in [
        ("approvers", policy.approvers.is_some()),
        ("quorum", policy.quorum.is_some()),
        ("summary", policy.summary.is_some()),
    ] {
        if given && policy.effect != Effect::RequireApproval {
            return fault(key, format!("`{key}` needs `effect: require_approval`"));
        }
    }
    if policy.obligations.len() > limits::OBLIGATIONS {
        return fault("obligations", format!("a policy has at most {} obligations", limits::OBLIGATIONS));
    }
    for (at, obligation) in policy.obligations.iter().enumerate() {
        obligation.check().map_err(|problem| problem.within(at).within("obligations"))?;
    }
    if policy.quorum.is_some_and(|quorum| !(1..=limits::QUORUM).contains(&quorum)) {
        return fault("quorum", format!("`quorum` is 1 to {}", limits::QUORUM));
    }
    policy.approvers.as_deref().map_or(Ok(()), check_approvers).map_err(|problem| problem.within("approvers"))
}

fn check_approvers(approvers: &[SubjectRef]) -> Result<(), Problem> {
    if approvers.is_empty() {
        return Err(Problem::new("`approvers` is empty, so nobody could approve"));
    }
    let not_people =
        |one: &&SubjectRef| !matches!(one, SubjectRef::Userset(..)) && one.kind() != Subject::USER;
    approvers.iter().find(not_people).map_or(Ok(()), |one| {
        Err(Problem::new(format!("approvers are users, and `{one}` is not one"))
            .help("name a user as `user:maria`, or a set of them as `group:finance#member`"))
    })
}
