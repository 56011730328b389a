//! `sayso check`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sayso::policy::{Decision, Denial, Outcome, Snapshot, json};
use sayso::{Check, Clock, Money, SystemClock};
use sayso_client::Evaluated;
use serde_json::{Value, json};

use super::policy::load;
use crate::output::{Output, tree};
use crate::remote;

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  sayso check --policy sayso.yaml agent:support refund customer:c1 --input '{"amount": 12000}' --explain"#)]
pub(crate) struct Args {
    /// agent:ID or user:ID
    subject: String,
    /// The action's name
    action: String,
    /// TYPE:ID
    resource: String,
    /// Decide on this file, offline. Without it, the server is asked
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The action's input
    #[arg(long, value_name = "JSON", value_parser = value)]
    input: Option<Value>,
    /// The request's context, as an object
    #[arg(long, value_name = "JSON", value_parser = object)]
    context: Option<json::Object>,
    /// One of the action's effects. Repeat it for more
    #[arg(long = "effect", value_name = "EFFECT")]
    effects: Option<Vec<String>>,
    /// The action's spend in the currency's smallest unit, such as 12000:USD
    #[arg(long, value_name = "AMOUNT:CURRENCY", value_parser = money)]
    spend: Option<Money>,
    /// Show why. On a server, this takes an admin's token
    #[arg(long)]
    explain: bool,
}

fn value(text: &str) -> Result<Value, serde_json::Error> {
    json::parse(text.as_bytes())
}

fn object(text: &str) -> Result<json::Object, serde_json::Error> {
    value(text).and_then(json::object)
}

fn money(text: &str) -> Result<Money, &'static str> {
    let money =
        text.split_once(':').and_then(|(amount, currency)| Some(Money::new(amount.parse().ok()?, currency)));
    // The server would refuse any other, and a rule about `USD` would not match it here.
    let is_code = |money: &Money| {
        money.currency.len() == 3 && money.currency.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    money.filter(is_code).ok_or("expected a whole amount and a currency in capitals, such as 12000:USD")
}

pub(crate) async fn run(args: Args, output: Output) -> Result<ExitCode> {
    let Args { subject, action, resource, policy, input, context, effects, spend, explain } = args;
    let check = Check { subject, action, resource, input, context, effects, spend, ..Check::default() };
    check.as_request(|_| ())?;
    let snapshot = policy.map(|path| anyhow::Ok(load(&path)?.into_snapshot()?)).transpose()?;
    let outcome = if explain {
        let explanation = match &snapshot {
            Some(snapshot) => check.explain(snapshot, SystemClock.now())?,
            None => remote::client()?.explain(&check).await?,
        };
        output.show(&explanation, tree)?;
        explanation.decision
    } else {
        let Evaluated { outcome, message, obligations } = match &snapshot {
            Some(snapshot) => offline(&check, snapshot)?,
            None => {
                let client = remote::client()?;
                check.as_request(|request| client.evaluate(request))?.await?
            }
        };
        let mut shown = json!({"decision": outcome, "message": message});
        let mut lines = message.map_or(outcome.to_string(), |message| format!("{outcome}: {message}"));
        for obligation in &obligations {
            lines += &format!("\nobligation: {} {}", obligation.kind.name(), json!(obligation.properties));
        }
        if let Some(members) = shown.as_object_mut().filter(|_| !obligations.is_empty()) {
            members.insert("obligations".into(), json!(obligations));
        }
        output.show(&shown, |_| lines)?;
        outcome
    };
    Ok(ExitCode::from(match outcome {
        Outcome::Allow => 0,
        Outcome::Deny => 1,
        Outcome::Ask => 3,
    }))
}

fn offline(check: &Check, snapshot: &Snapshot) -> Result<Evaluated> {
    let (decision, obligations) = check.as_request(|request| {
        let posed = snapshot.pose(request.at(SystemClock.now()), || None);
        let decision = posed.decide();
        let has_some = matches!(decision, Decision::Allow(_) | Decision::Deny(Denial::Policy(_)));
        let obligations = if has_some { posed.obligations(decision.is_allow()) } else { Vec::new() };
        (decision, obligations.into_iter().cloned().collect())
    })?;
    let applied = match &decision {
        Decision::Ask(_, asks) => asks.first(),
        Decision::Deny(Denial::Policy(deny)) => Some(deny),
        Decision::Allow(_) | Decision::Deny(_) => None,
    };
    Ok(Evaluated {
        outcome: decision.outcome(),
        message: applied.and_then(|applied| applied.policy.message.clone()),
        obligations,
    })
}
