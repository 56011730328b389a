//! Why a decision came out as it did, worked out in a second pass.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::attributes::Attributes;
use crate::decide::Known;
use crate::graph::{Asker, Obstacle, Proof};
use crate::model::ConditionContext;
use crate::permissions::{GRANTEE, PERMISSION};
use crate::slug::is_definite;
use crate::{
    Answer, Applied, Decision, Denial, Effect, Grant, ObjectRef, Outcome, Policy, Problem, Relations,
    Request, Snapshot, Subject, SubjectRef, Tuple, canonical,
};

/// How many tuples are offered that would have granted a denied request.
const SUGGESTED: usize = 5;
/// How many are tried to find those.
const TRIED: usize = 30;

/// A decision and its reasons. It prints as a tree, and quotes no input or attribute value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// What was decided.
    pub decision: Outcome,
    /// What was asked.
    pub question: String,
    /// What decided it comes first.
    pub reasons: Vec<Reason>,
}

/// One line of an explanation, and the lines that support it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    /// For people to read.
    pub text: String,
    /// The tuple that the line is about, stored or suggested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuple: Option<String>,
    /// The name of the policy that the line is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Where that policy is written, as `file:line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The supporting lines. Those of a chain of tuples run from the resource to the subject.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Reason>,
}

impl Reason {
    fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn with(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self { children: children.into_iter().collect(), ..self }
    }

    fn of_tuple(tuple: &Tuple) -> Self {
        let condition =
            tuple.condition().map(|condition| format!(" with {}", condition.name)).unwrap_or_default();
        Self { tuple: Some(tuple.to_string()), ..Self::new(format!("{tuple}{condition}")) }
    }

    fn chain(chain: Vec<Proof>) -> impl Iterator<Item = Self> {
        chain.into_iter().map(|link| match link {
            Proof::Tuple(tuple) => Self::of_tuple(&tuple),
            Proof::NamedServer(server) => Self::new(format!("the tool inherits from {server}")),
            Proof::Includes { whole, part } => Self::new(format!("{whole} includes {part}")),
            Proof::All { relation, chains } if chains.is_empty() => {
                Self::new(format!("{relation} holds; its parts lie too deep to show"))
            }
            Proof::All { relation, chains } => {
                let parts = chains
                    .into_iter()
                    .map(|(part, chain)| Self::new(format!("{part} holds")).with(Self::chain(chain)));
                Self::new(format!("{relation} needs all of these")).with(parts)
            }
            Proof::Unless { relation, chain, subtracted } => {
                Self::new(format!("{relation} holds, and {subtracted} does not")).with(Self::chain(chain))
            }
        })
    }

    fn of_obstacle(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Excluded { relation, subtracted, chain } => {
                Self::new(format!("{relation} is excluded by {subtracted}")).with(Self::chain(chain))
            }
            Obstacle::Lacks { relation, operands } => {
                Self::new(format!("{relation} also needs {}", operands.join(" and ")))
            }
            Obstacle::ConditionFalse(tuple) => {
                Self::new("a tuple's condition is false").with([Self::of_tuple(&tuple)])
            }
        }
    }
}

impl Snapshot {
    /// Decides a request, and says why. It names policies and tuples, so show it only to admins.
    pub fn explain(&self, request: &Request<'_>) -> Explanation {
        let decision = self.decide(request);
        let reasons = match self.map_tool(request) {
            Some(Ok(mapped)) => mapped.with_requests(request, |call, further| {
                let of = |one| self.reasons(one, &self.table(one, self.relation(one)));
                let further = further.iter().map(|need| {
                    let Request { action, resource_type, resource_id, .. } = need;
                    Reason::new(format!("the tool also requires {action} {resource_type}:{resource_id}"))
                        .with(of(need))
                });
                of(call).into_iter().chain(further).collect()
            }),
            _ => self.reasons(request, &decision),
        };
        let Request { subject, action, resource_type, resource_id, .. } = request;
        let question = format!("{subject} {action} {resource_type}:{resource_id}");
        Explanation { decision: decision.outcome(), question, reasons }
    }

    fn reasons(&self, request: &Request<'_>, decision: &Decision<'_>) -> Vec<Reason> {
        let subject = request.subject;
        match (decision, self.known(subject)) {
            (Decision::Deny(Denial::Unmappable(cause)), _) => {
                vec![Reason::new(format!("the tool's mapping cannot be applied: {cause}"))]
            }
            (Decision::Allow(grant), Ok(known)) => vec![self.explain_grant(*grant, known, request)],
            (Decision::Ask(grant, asks), Ok(known)) => {
                let asks = asks.iter().map(|ask| self.explain_applied("needs approval", ask));
                asks.chain([self.explain_grant(*grant, known, request)]).collect()
            }
            (Decision::Deny(Denial::Policy(deny)), _) => vec![self.explain_applied("denies it", deny)],
            (Decision::Deny(Denial::Obligation(unmet)), _) => {
                vec![self.explain_applied(
                    "has an obligation whose type is not in `context.supported_obligations`",
                    unmet,
                )]
            }
            (Decision::Deny(Denial::NotGranted(_)), Ok(known)) => self.explain_no_grant(known, request),
            (Decision::Deny(Denial::Killed), _) => vec![Reason::new(format!("{subject} has been killed"))],
            (Decision::Deny(Denial::Suspended), _) => vec![Reason::new(format!("{subject} is suspended"))],
            _ => vec![Reason::new(match subject {
                Subject::Agent(_) => format!("{subject} is not registered; add it under `agents`"),
                Subject::User(_) => format!("{subject} is neither under `users` nor named by a tuple"),
            })],
        }
    }

    fn policy_reason(&self, policy: &Policy, says: &str) -> Reason {
        let line =
            |origin: &crate::Origin| Some(format!("{}:{}", origin.file, origin.lines.get(&policy.name)?));
        let location = self.origin().and_then(line);
        let place = location.as_ref().map(|location| format!(" ({location})")).unwrap_or_default();
        Reason {
            policy: Some(policy.name.clone()),
            location,
            ..Reason::new(format!("policy `{}`{place} {says}", policy.name))
        }
    }

    fn explain_applied(&self, says: &str, Applied { policy, unknown }: &Applied<'_>) -> Reason {
        let approvers = policy
            .approvers
            .as_ref()
            .map(|all| all.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        let details = [
            policy
                .when
                .as_ref()
                .map(|when| format!("when: {}", when.split_whitespace().collect::<Vec<_>>().join(" "))),
            unknown.as_ref().map(|cause| format!("it applies because it cannot be evaluated: {cause}")),
            approvers.map(|approvers| format!("approvers: {approvers}")),
            policy.quorum.map(|quorum| format!("quorum: {quorum}")),
            policy.message.as_ref().map(|message| format!("message: {message}")),
        ];
        let obligations = policy.obligations.iter().map(|one| format!("obligation: {}", one.kind.name()));
        self.policy_reason(policy, says)
            .with(details.into_iter().flatten().chain(obligations).map(Reason::new))
    }

    fn explain_grant(&self, grant: Grant<'_>, subject: Known<'_>, request: &Request<'_>) -> Reason {
        let chain = |object_type, id, relation| {
            self.chain(subject.asker, object_type, id, relation, request.condition_context())
        };
        match grant {
            Grant::Relation => Reason::new(format!("the relation `{}` grants it", request.action))
                .with(chain(request.resource_type, request.resource_id, request.action)),
            Grant::Permission(id) => {
                Reason::new(format!("the permission `{id}` grants it")).with(chain(PERMISSION, id, GRANTEE))
            }
            Grant::Role(role) => {
                Reason::new(format!("the role `{role}` grants `{}`", permission_name(request)))
            }
            Grant::Policy(policy) => self.explain_applied("allows it", &Applied { policy, unknown: None }),
        }
    }

    fn chain(
        &self,
        asker: Asker,
        object_type: &str,
        id: &str,
        relation: &str,
        context: ConditionContext<'_>,
    ) -> Vec<Reason> {
        let Some(target) = self.graph.target(object_type, id, relation) else { return Vec::new() };
        let inherited = self
            .graph
            .object_of(target)
            .filter(|object| object.kind() != object_type)
            .map(Proof::NamedServer);
        Reason::chain(inherited.into_iter().chain(self.graph.proof(target, asker, context)).collect())
            .collect()
    }

    fn explain_no_grant(&self, subject: Known<'_>, request: &Request<'_>) -> Vec<Reason> {
        let relations = Relations { snapshot: self, context: request.condition_context() };
        let named = |kind, id| ObjectRef::new(kind, id).ok();
        let asking = named(request.subject.kind(), request.subject.id()).map(SubjectRef::Object);
        let (mut findings, mut remedies) = match (&asking, named(request.resource_type, request.resource_id))
        {
            (Some(asking), Some(object)) => relations.shortfall(asking, request.action, &object),
            _ => Default::default(),
        };

        let attributes = Attributes::new(self, request, subject.record);
        let rules = self.index.applicable(&attributes.resource_type, &attributes.action);
        let allows = rules.all(Effect::Allow).filter(|rule| rule.concerns(request.subject));
        findings.extend(allows.filter(|rule| rule.matches_id(request.resource_id) != Ok(false)).filter_map(
            |rule| match rule.test(&attributes) {
                Ok(true) => None,
                Ok(false) => {
                    Some(self.policy_reason(&rule.policy, "would allow it, but its condition is false"))
                }
                Err(cause) => {
                    Some(self.policy_reason(&rule.policy, &format!("cannot be evaluated: {cause}")))
                }
            },
        ));

        let name = permission_name(request);
        if is_definite(&name) {
            let roles = self.roles.iter().filter(|(_, held)| held.iter().any(|slug| slug.covers(&name)));
            let roles = roles.filter(|_| matches!(request.subject, Subject::User(_))).take(SUGGESTED);
            remedies.extend(roles.map(|(role, _)| Reason::new(format!("the role `{role}`"))));
            let tuple = named(PERMISSION, &name)
                .zip(asking)
                .and_then(|(object, asking)| Tuple::new(object, GRANTEE, asking).ok());
            let grants = |tuple: &Tuple| {
                self.with_tuples(std::slice::from_ref(tuple)).is_ok_and(|mended| {
                    let relations = Relations { snapshot: &mended, context: relations.context };
                    relations.check(tuple.subject(), GRANTEE, tuple.object()) == Ok(Answer::Yes)
                })
            };
            remedies.extend(tuple.filter(grants).as_ref().map(Reason::of_tuple));
        } else {
            findings.push(Reason::new(
                "no permission or policy grants a name with a space, a `*` or an empty segment",
            ));
        }
        conclude("no relation, permission or policy grants it", findings, remedies)
    }
}

impl Relations<'_> {
    /// Checks a relation, and says why it holds or not.
    pub fn explain(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object: &ObjectRef,
    ) -> Result<Explanation, Problem> {
        let (decision, reasons) = if self.check(subject, relation, object)? == Answer::Yes {
            let asker = self.snapshot.graph.asker_of(subject, Some((object.kind(), object.id())));
            let chain = self.snapshot.chain(asker, object.kind(), object.id(), relation, self.context);
            (Outcome::Allow, vec![Reason::new(format!("the relation `{relation}` holds")).with(chain)])
        } else {
            let (findings, remedies) = self.shortfall(subject, relation, object);
            (Outcome::Deny, conclude(&format!("the relation `{relation}` does not hold"), findings, remedies))
        };
        Ok(Explanation { decision, question: format!("{subject} {relation} {object}"), reasons })
    }

    /// What keeps a relation from holding, and the nearest single tuples that would make it hold.
    fn shortfall(
        &self,
        subject: &SubjectRef,
        relation: &str,
        object: &ObjectRef,
    ) -> (Vec<Reason>, Vec<Reason>) {
        let (graph, mut findings) = (&self.snapshot.graph, Vec::new());
        match self.check(subject, relation, object) {
            Err(problem) => return (vec![Reason::new(format!("in the model: {problem}"))], Vec::new()),
            Ok(Answer::Unknown(doubt)) => findings.push(Reason::new(doubt.to_string())),
            Ok(Answer::Yes | Answer::No) => {}
        }
        let mut near = vec![(object.clone(), relation)];
        if let Some(target) = graph.target(object.kind(), object.id(), relation) {
            let asker = graph.asker_of(subject, Some((object.kind(), object.id())));
            let (below, obstacles) = graph.surroundings(target, object, asker, self.context);
            near.extend(below.into_iter().filter(|below| (&below.0, below.1) != (object, relation)));
            findings.extend(obstacles.into_iter().take(SUGGESTED).map(Reason::of_obstacle));
        }
        let tuples = near
            .into_iter()
            .filter_map(|(object, relation)| Tuple::new(object, relation, subject.clone()).ok());
        let worlds = tuples
            .filter_map(|tuple| Some((self.snapshot.with_tuples(std::slice::from_ref(&tuple)).ok()?, tuple)));
        let enough = worlds.take(TRIED).filter(|(snapshot, _)| {
            Relations { snapshot, context: self.context }.check(subject, relation, object) == Ok(Answer::Yes)
        });
        (findings, enough.take(SUGGESTED).map(|(_, tuple)| Reason::of_tuple(&tuple)).collect())
    }
}

fn permission_name(request: &Request<'_>) -> String {
    format!("{}.{}", canonical(request.resource_type), canonical(request.action))
}

fn conclude(headline: &str, findings: Vec<Reason>, remedies: Vec<Reason>) -> Vec<Reason> {
    let remedies =
        (!remedies.is_empty()).then(|| Reason::new("any one of these would grant it").with(remedies));
    [Reason::new(headline).with(findings)].into_iter().chain(remedies).collect()
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.decision, self.question)?;
        draw(f, &self.reasons, "")
    }
}

fn draw(f: &mut fmt::Formatter<'_>, reasons: &[Reason], indent: &str) -> fmt::Result {
    /// The lines shown at each end of a chain that is too long to read.
    const ENDS: usize = 20;
    let hidden = if reasons.len() > 2 * ENDS + 1 { reasons.len() - 2 * ENDS } else { 0 };
    for (at, reason) in reasons.iter().enumerate() {
        let (branch, below) = if at + 1 == reasons.len() { ("└─", "   ") } else { ("├─", "│  ") };
        if !(ENDS..ENDS + hidden).contains(&at) {
            write!(f, "\n{indent}{branch} {}", reason.text)?;
            draw(f, &reason.children, &format!("{indent}{below}"))?;
        } else if at == ENDS {
            write!(f, "\n{indent}┊  {hidden} more lines, which the JSON form has")?;
        }
    }
    Ok(())
}
