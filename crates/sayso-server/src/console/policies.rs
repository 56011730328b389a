//! The rules in force, and where each was written.

use maud::{Markup, html};
use sayso::policy::{Conditions, Effect, Limit, OneOrMany, Outcome, Per, Policy};
use sayso::{InForce, in_units};
use serde::Deserialize;

use super::layout::{POLICIES, address, empty, field, table};
use super::text::{code, json, text};
use super::trouble::Shown;
use super::units::{amount, outcome, pill};
use super::visit::{Params, Visit};
use crate::limits::ROWS;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    find: String,
    /// How many that match come before this page.
    from: usize,
}

pub(super) async fn page(visit: Visit, Params(Filter { find, from }): Params<Filter>) -> Shown {
    let (find, end) = (find.trim(), from.saturating_add(ROWS));
    let InForce { revision, version, file, policies, matching, limits, notices, model, .. } =
        visit.caller.in_force(find, from..end)?;
    let file = file.as_deref();
    let notices_rows = html! {
        @for (name, is_slack, policies) in &notices {
            tr {
                td { strong { (text(name)) } }
                td data-label="By" { @if *is_slack { "Slack" } @else { "Signed webhook" } }
                td data-label="About" { @if policies.is_empty() { "Every waiting request" } @else { (text(&policies.join(", "))) } }
            }
        }
    };
    let body = html! {
        header.heading {
            div {
                h1 { "Policies" }
                p {
                    "Revision " (revision)
                    @if let Some(file) = file { ", from " (code(file)) }
                    @if let Some(version) = &version { " at version " code { (version.get(..12).unwrap_or_default()) } }
                }
            }
        }
        @if matching > ROWS / 5 || !find.is_empty() {
            form.filters action="policies" { (field("Name", "find", find, "")) div.buttons { button { "Find" } } }
        }
        @if matching == 0 && find.is_empty() {
            (empty(POLICIES, "No policy is in force", &html! {
                p { "Only tuples and roles grant anything now. To make an action wait for a person, add this to the policy file:" }
                pre { "policies:\n  - name: refunds\n    effect: require_approval\n    action: refund" }
            }))
        } @else if policies.is_empty() {
            (empty(POLICIES, "No policy matches", &html! { p { a href="policies" { "Show them all" } } }))
        }
        @for (one, line) in &policies { (policy(one, file.zip(*line))) }
        @if end < matching {
            p.more { a.button href=(address("policies", &[("find", find), ("from", &end.to_string())])) { "Next" } }
        }
        h2.section { "Limits" }
        @if limits.is_empty() {
            p.panel.muted { "None. " code { "limits" } " in the policy file caps spend and calls over a rolling window." }
        }
        @for one in &limits { (limit(one, file)) }
        h2.section { "Notices" }
        @if notices.is_empty() {
            p.panel.muted { "None. " code { "notices" } " in the policy file tells Slack or a webhook when a request waits." }
        } @else {
            (table(&["Name", "By", "About"], &notices_rows))
        }
        @if let Some(model) = model {
            h2.section { "Model" }
            details.panel { summary { "Types and relations" } pre { (model) } }
        }
    };
    Ok(visit.page(POLICIES, "Policies", &body))
}

fn policy(policy: &Policy, place: Option<(&str, usize)>) -> Markup {
    let effect = match policy.effect {
        Effect::Allow => Outcome::Allow,
        Effect::RequireApproval => Outcome::Ask,
        Effect::Deny => Outcome::Deny,
    };
    html! {
        article.panel.rule {
            header {
                h2 { (outcome(effect)) (text(&policy.name)) @if !policy.active { (pill("plain", "Switched off")) } }
                @match place { Some((file, line)) => (code(&format!("{file}:{line}"))), None => span.muted { "Written through the API" } }
            }
            @if let Some(about) = &policy.description { p { (text(about.trim())) } }
            dl.particulars {
                (matching([&policy.action, &policy.resource_type, &policy.resource], policy.when.as_deref(), policy.conditions.as_ref()))
                @if effect == Outcome::Ask {
                    dt { "Asks" }
                    dd {
                        (policy.quorum.unwrap_or(1)) " of "
                        @match &policy.approvers {
                            Some(all) => { @for one in all.iter() { (code(&one.to_string())) " " } },
                            None => { "those with " code { "actions.approve" } },
                        }
                    }
                }
                @if !policy.obligations.is_empty() { dt { "Obliges" } dd { (json(&serde_json::json!(policy.obligations))) } }
                @if let Some(summary) = &policy.summary { dt { "Summary" } dd { (code(summary.trim())) } }
                @if let Some(message) = &policy.message { dt { "Says" } dd { (text(message.trim())) } }
            }
        }
    }
}

fn limit(limit: &Limit, file: Option<&str>) -> Markup {
    let most: Vec<_> =
        limit.spend.iter().map(in_units).chain(limit.calls.map(|calls| amount(calls, None))).collect();
    let per = match limit.per {
        Per::Agent => "each agent",
        Per::User => "each user",
        Per::Org => "the organization",
    };
    html! {
        article.panel.rule {
            header { h3 { (pill("plain", "Limit")) (text(&limit.name)) } @if let Some(file) = file { (code(file)) } }
            dl.particulars {
                (matching([&limit.action, &limit.resource_type, &limit.resource], limit.when.as_deref(), limit.conditions.as_ref()))
                dt { "At most" }
                dd { (most.join(" and ")) " in any " (text(&limit.window)) ", for " (per) }
            }
        }
    }
}

fn matching(
    [action, kind, id]: [&Option<OneOrMany<String>>; 3],
    when: Option<&str>,
    tree: Option<&Conditions>,
) -> Markup {
    let names = |names: &Option<OneOrMany<String>>, any: &str| {
        html! {
            @match names { Some(all) => { @for name in all.iter() { (code(name)) " " } }, None => { (any) " " } }
        }
    };
    html! {
        dt { "Matches" }
        dd { (names(action, "any action")) "on " (names(kind, "any type")) @if id.is_some() { "named " (names(id, "")) } }
        @if let Some(when) = when { dt { "When" } dd { (code(when.trim())) } }
        @if let Some(tree) = tree { dt { "Conditions" } dd { (json(&serde_json::json!(tree))) } }
    }
}
