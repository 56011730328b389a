//! Trying decisions, and asking who reaches what. Nothing here is recorded or run.

use maud::{Markup, html};
use sayso::policy::{Explanation, ObjectRef, Outcome, Paged, Reason, Tuple, json};
use sayso::{Check, Code, Reached};
use serde::Deserialize;

use super::layout::{EXPLORER, address, empty, field, heading, table, tabs};
use super::text::{code, prose, sentence, text};
use super::trouble::{Shown, Trouble};
use super::units::outcome;
use super::visit::{Params, Visit, given};

/// The lines drawn under one reason.
const LINES: usize = 40;
const TABS: [(&str, &str); 3] =
    [("Decision", "explorer"), ("Who can reach it", "explorer/who"), ("What it can reach", "explorer/what")];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Asked {
    subject: String,
    action: String,
    resource: String,
    #[serde(rename = "type")]
    kind: String,
    input: String,
    after: String,
}

impl Asked {
    /// `None` until the form is filled in.
    fn check(&self, subject: &str, resource: &str) -> Option<sayso::Result<Check>> {
        let ((subject, action), resource) = given(subject).zip(given(&self.action)).zip(given(resource))?;
        let input = given(&self.input).map(|input| json::parse(input.as_bytes())).transpose();
        let input = input.map_err(|error| {
            sayso::Error::new(Code::InvalidRequest, format!("the input is not JSON: {error}"))
        });
        Some(input.map(|input| Check { subject, action, resource, input, ..Check::default() }))
    }

    fn address(&self, path: &str, subject: &str, resource: &str, after: &str) -> String {
        let Self { action, kind, input, .. } = self;
        address(
            path,
            &[
                ("subject", subject),
                ("action", action),
                ("resource", resource),
                ("type", kind),
                ("input", input),
                ("after", after),
            ],
        )
    }

    fn page(
        &self,
        visit: &Visit,
        (tab, path): (&str, &str),
        fields: &Markup,
        answer: sayso::Result<Markup>,
    ) -> Shown {
        let answer = match answer {
            Err(error) if error.code() == Code::InvalidRequest => {
                html! { p.notice.bad role="alert" { (sentence(&error.to_string())) } }
            }
            other => other.map_err(Trouble::from)?,
        };
        let body = html! {
            (heading("Explorer", "Ask the rules in force. Nothing here runs, or is recorded."))
            (tabs("Explorer", &TABS, tab))
            form.panel.filters.question action=(path) {
                (fields)
                label.wide { span { "Input, as JSON (optional)" } textarea name="input" rows="2" spellcheck="false" placeholder=r#"{"amount": 12000}"# { (self.input) } }
                div.buttons { button.primary { "Ask" } }
            }
            (answer)
        };
        Ok(visit.page(EXPLORER, "Explorer", &body))
    }

    fn subject(&self) -> Markup {
        field("Subject", "subject", &self.subject, "agent:support-bot")
    }

    fn action(&self) -> Markup {
        field("Action", "action", &self.action, "refund")
    }

    fn resource(&self) -> Markup {
        field("Resource", "resource", &self.resource, "customer:c1")
    }

    /// `question` gives the subject and the resource that a found id stands for.
    fn reached(
        &self,
        column: &str,
        found: &[Reached],
        question: impl Fn(&str) -> (String, String),
    ) -> Markup {
        let rows = html! {
            @for one in found {
                @let (subject, resource) = question(&one.id);
                tr {
                    td.half { (code(if column == "Resource" { &resource } else { &subject })) }
                    td data-label="Decision" { (outcome(one.outcome)) }
                    td data-label="Why" { a href=(self.address("explorer", &subject, &resource, "")) { "Explain" } }
                }
            }
        };
        table(&[column, "Decision", "Why"], &rows)
    }
}

fn hint(title: &str, words: &str) -> sayso::Result<Markup> {
    Ok(empty(EXPLORER, title, &html! { p { (words) } }))
}

fn name(kind: &str, id: &str) -> String {
    ObjectRef::new(kind, id).map(|name| name.to_string()).unwrap_or_default()
}

const GRANTED: &str = "These are granted it. The decision is for the input given, and a rule that reads a missing input applies.";

pub(super) async fn decide(visit: Visit, Params(asked): Params<Asked>) -> Shown {
    visit.caller.require_admin()?;
    let answer = async {
        let Some(check) = asked.check(&asked.subject, &asked.resource).transpose()? else {
            return hint(
                "Try a decision",
                "Give a subject, an action and a resource to see the path to the answer.",
            );
        };
        Ok(path(&asked, &visit.caller.inquire(Vec::new(), move |inquiry| inquiry.explain(&check)).await?))
    };
    asked.page(
        &visit,
        TABS[0],
        &html! { (asked.subject()) (asked.action()) (asked.resource()) },
        answer.await,
    )
}

pub(super) async fn who(visit: Visit, Params(asked): Params<Asked>) -> Shown {
    visit.caller.require_admin()?;
    let answer = async {
        let mut lists = Vec::new();
        // A later page is of one kind of subject.
        for (kind, column) in [("agent", "Agent"), ("user", "User")]
            .into_iter()
            .filter(|(kind, _)| asked.after.is_empty() || asked.subject == *kind)
        {
            let Some(check) = asked.check(&name(kind, "any"), &asked.resource).transpose()? else {
                return hint(
                    "Who can reach it?",
                    "Give an action and a resource to list the agents and people who are granted it.",
                );
            };
            let Paged { items, next } = visit.caller.who_reaches(check, asked.after.clone()).await?;
            lists.extend((!items.is_empty()).then(|| html! {
                (asked.reached(column, &items, |id| (name(kind, id), asked.resource.clone())))
                @if let Some(next) = next { p.more { a.button href=(asked.address("explorer/who", kind, &asked.resource, &next)) { "Next" } } }
            }));
        }
        if lists.is_empty() {
            return hint("Nobody", "No agent or user is granted this on their own authority.");
        }
        Ok(html! { p.muted { (GRANTED) } @for list in lists { (list) } })
    };
    asked.page(&visit, TABS[1], &html! { (asked.action()) (asked.resource()) }, answer.await)
}

pub(super) async fn what(visit: Visit, Params(asked): Params<Asked>) -> Shown {
    visit.caller.require_admin()?;
    let kind = asked.kind.trim();
    let answer = async {
        let resource = given(kind).map(|kind| kind + ":any").unwrap_or_default();
        let Some(check) = asked.check(&asked.subject, &resource).transpose()? else {
            return hint(
                "What can it reach?",
                "Give a subject, an action and a type to list the resources on which it is granted that.",
            );
        };
        let Paged { items, next } = visit.caller.reach(check.clone(), asked.after.clone()).await?;
        // No tuple can name this id in passing, so a grant on it is one on the whole type.
        let unnamed = Check { resource: name(kind, &uuid::Uuid::new_v4().to_string()), ..check };
        let on_any =
            visit.caller.inquire(Vec::new(), move |inquiry| inquiry.explain(&unnamed)).await?.decision;
        Ok(html! {
            p.notice { span { "On a " (code(kind)) " that no rule names: " } (outcome(on_any)) }
            @if items.is_empty() {
                p.muted { "It is granted this on none that a tuple or a record names." }
            } @else {
                p.muted { (GRANTED) }
                (asked.reached("Resource", &items, |id| (asked.subject.clone(), name(kind, id))))
            }
            @if let Some(next) = next { p.more { a.button href=(asked.address("explorer/what", &asked.subject, "", &next)) { "Next" } } }
        })
    };
    let fields = html! { (asked.subject()) (asked.action()) (field("Type of resource", "type", &asked.kind, "customer")) };
    asked.page(&visit, TABS[2], &fields, answer.await)
}

/// From the subject, through what grants it and what stands in the way, to the decision.
fn path(asked: &Asked, Explanation { decision, reasons, .. }: &Explanation) -> Markup {
    let tone = match decision {
        Outcome::Allow => "good",
        Outcome::Ask => "wait",
        Outcome::Deny => "bad",
    };
    // Of an ask the last reason is the grant, and of a deny those after the first are remedies.
    let (grant, deciding, remedies) = match (decision, reasons.as_slice()) {
        (Outcome::Ask, [asks @ .., grant]) => (Some(grant), asks, &[][..]),
        (_, [first, rest @ ..]) => (None, std::slice::from_ref(first), rest),
        (_, none) => (None, none, none),
    };
    let stage = |reason: &Reason, tone: &str| {
        html! {
            li class=(tone) { div { strong { (sentence(&reason.text)) } } (lines(&reason.children, true)) }
        }
    };
    html! {
        section.panel {
            h2 { "The path to the answer" }
            ol.timeline {
                li.plain { div { strong { (code(asked.subject.trim())) " asks to " (code(asked.action.trim())) " on " (code(asked.resource.trim())) } } }
                @if let Some(grant) = grant { (stage(grant, "good")) }
                @for reason in deciding { (stage(reason, tone)) }
                li class=(tone) { div { (outcome(*decision)) } }
            }
        }
        @for remedy in remedies { section.panel { h2 { (sentence(&remedy.text)) } (lines(&remedy.children, false)) } }
    }
}

/// A chain runs from the resource to the subject, and is drawn the other way.
fn lines(reasons: &[Reason], may_be_chain: bool) -> Markup {
    let mut reasons: Vec<_> = reasons.iter().collect();
    if may_be_chain && reasons.iter().any(|reason| reason.tuple.is_some()) {
        reasons.reverse();
    }
    html! {
        @if !reasons.is_empty() {
            ul.edges {
                @for reason in reasons.iter().take(LINES) {
                    li {
                        @match reason.tuple.as_ref().and_then(|tuple| Some((tuple.parse().ok()?, reason.text.strip_prefix(tuple)?))) {
                            Some((tuple, condition)) => { (edge(&tuple)) (text(condition)) },
                            None => (prose(&reason.text)),
                        }
                        (lines(&reason.children, true))
                    }
                }
                @if reasons.len() > LINES { li.muted { (reasons.len() - LINES) " more, which " code { "sayso check --explain --json" } " lists" } }
            }
        }
    }
}

/// A tuple as an arrow from its subject to its object.
pub(super) fn edge(tuple: &Tuple) -> Markup {
    html! {
        span.edge {
            (code(&tuple.subject().to_string()))
            span.arrow { (text(tuple.relation())) @if let Some(condition) = tuple.condition() { " if " (text(&condition.name)) } }
            (code(&tuple.object().to_string().replace("%2A", "*")))
        }
    }
}
