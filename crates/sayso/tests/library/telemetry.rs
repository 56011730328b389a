//! Events under their stable names, and their export over OTLP.

use std::time::Duration;

use axum::http::StatusCode;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use prost::Message;
use sayso::telemetry::{Event, Otlp};
use sayso::{Action, ActionRequest, AuditFilter, Builder, Question, Ruling, Sayso};
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::support::{START, agency_vectors};

const PRIVATE: &str = "private words";

/// Runs one approved action and rejects another. Gives their events, oldest first.
async fn events(builder: Builder) -> (Sayso, Vec<Value>) {
    let policy = |_: &Question| Ruling::ask(PRIVATE, ["maria"]);
    let sayso = builder.policy(policy).clock(|| START).build().await.unwrap();
    let (bot, maria) = (sayso.agent("bot"), sayso.user("maria"));
    let mail =
        ActionRequest::new("send", "mailbox", "m1").effect("send").effect("write").input(json!(PRIVATE));
    let first = bot.request(mail.clone()).await.unwrap();
    maria.approve(first.id()).await.unwrap();
    _ = bot.execute(first.id(), async |_: Action| Ok::<_, String>(PRIVATE)).await.unwrap();
    maria.reject(bot.request(mail).await.unwrap().id(), PRIVATE).await.unwrap();

    let log = sayso.admin().audit(&AuditFilter::default(), 0, 100).await.unwrap().entries;
    let events = log.iter().rev().map(|entry| json!(Event::new(&sayso.organization(), entry))).collect();
    (sayso, events)
}

fn attributes<'a>(events: &'a [Value], name: &str) -> &'a Value {
    &events.iter().find(|event| event["name"] == name).unwrap_or_else(|| panic!("no {name}"))["attributes"]
}

#[tokio::test]
async fn events_say_who_did_what_and_hold_no_input_or_result() {
    let (_, events) = events(Sayso::builder()).await;
    for (name, attribute, value) in [
        ("agent.action.requested", "agent.id", json!("bot")),
        ("agent.action.requested", "agent.action.effects", json!("send,write")),
        ("agent.action.decided", "agent.decision.requestable", json!(true)),
        ("agent.action.approved", "agent.approval.by", json!("maria")),
        ("agent.action.lease-issued", "agent.lease.expires_at", json!(START + 60_000)),
        ("agent.action.started", "agent.caller.id", json!("bot")),
        ("agent.action.completed", "agent.execution.status", json!("succeeded")),
        ("agent.action.rejected", "agent.rejection.by", json!("maria")),
    ] {
        assert_eq!(attributes(&events, name)[attribute], value, "{name} {attribute}");
    }
    assert!(!json!(events).to_string().contains(PRIVATE));
}

#[tokio::test]
#[ignore = "needs SAYSO_VECTORS"]
async fn events_have_every_attribute_of_agencys() {
    let (_, events) = events(Sayso::builder()).await;
    for case in agency_vectors("telemetry").as_array().unwrap() {
        let ours = attributes(&events, case["record"]["name"].as_str().unwrap());
        // These actions are on the agent's own authority, so they have no user.
        let theirs = case["record"]["attributes"].as_object().unwrap();
        for (name, value) in theirs.iter().filter(|(name, _)| *name != "agent.user.id") {
            assert_eq!(std::mem::discriminant(&ours[name]), std::mem::discriminant(value), "{name}");
        }
    }
}

fn decode(body: &[u8]) -> Vec<Value> {
    let resources = ExportLogsServiceRequest::decode(body).unwrap().resource_logs;
    let records = resources.into_iter().flat_map(|logs| logs.scope_logs).flat_map(|logs| logs.log_records);
    let events = records.map(|record| {
        let attributes = record.attributes.into_iter().map(|pair| match pair.value.unwrap().value.unwrap() {
            any_value::Value::StringValue(text) => (pair.key, json!(text)),
            any_value::Value::IntValue(number) => (pair.key, json!(number)),
            any_value::Value::BoolValue(yes) => (pair.key, json!(yes)),
            other => panic!("{other:?} is not flat"),
        });
        let (timestamp, attributes) = (record.time_unix_nano / 1_000_000, Value::from_iter(attributes));
        json!({"name": record.event_name, "timestamp": timestamp, "attributes": attributes})
    });
    events.collect()
}

async fn assert_exported(otlp: &Otlp, taken: impl Fn() -> Vec<Value>, events: &[Value]) {
    for _ in 0..100 {
        assert!(otlp.flush(Duration::from_secs(30)).await);
        if taken().len() >= events.len() {
            break;
        }
    }
    assert_eq!(taken(), events);
}

#[tokio::test]
async fn a_collector_that_fails_at_first_gets_every_event_in_order() {
    let status = |_: &[u8], earlier| if earlier == 0 { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    let collector = Mock::start(status).await;
    let otlp = Otlp::new(&collector.url).unwrap();
    let (_sayso, events) = events(Sayso::builder().sink(otlp.clone())).await;
    let taken = || collector.received().iter().skip(1).flat_map(|(_, body)| decode(body)).collect::<Vec<_>>();
    assert_exported(&otlp, taken, &events).await;
}

#[tokio::test]
async fn an_event_that_the_collector_refuses_holds_up_no_other() {
    let status = |body: &[u8]| match decode(body).as_slice() {
        [_, _, ..] => StatusCode::PAYLOAD_TOO_LARGE,
        few if few.iter().any(|event| event["name"] == "agent.action.approved") => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    };
    let collector = Mock::start(move |body, _| status(body)).await;
    let otlp = Otlp::new(&collector.url).unwrap();
    let (_sayso, mut events) = events(Sayso::builder().sink(otlp.clone())).await;
    assert_eq!(events.extract_if(.., |event| event["name"] == "agent.action.approved").count(), 1);
    let taken = || {
        let bodies = collector.received().into_iter().map(|(_, body)| body);
        bodies.filter(|body| status(body).is_success()).flat_map(|body| decode(&body)).collect::<Vec<_>>()
    };
    assert_exported(&otlp, taken, &events).await;
}

#[tokio::test]
async fn events_follow_no_redirect() {
    let elsewhere = Mock::start(|_, _| ()).await;
    let moved = axum::response::Redirect::temporary(&elsewhere.url);
    let collector = Mock::start(move |_, _| moved.clone()).await;
    let _sayso = events(Sayso::builder().sink(Otlp::new(&collector.url).unwrap())).await;
    while collector.received().len() < 2 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(elsewhere.received().is_empty());
}
