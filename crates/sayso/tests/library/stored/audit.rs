//! The audit log, its queue and its sinks.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sayso::policy::{Organization, Request, Subject};
use sayso::{
    ActionRequest, AuditEntry, AuditFilter, BoxError, Code, Evaluation, EventSink, Question, Report, Rules,
    Ruling, Status, Terms, async_trait, limits,
};
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::faulty::Fault;
use super::world::{GRANT, RULES, World, allows, delete, large, small};
use crate::support::{START, code};

const DENIED: &str = "authzen.evaluation_denied";

#[tokio::test]
async fn every_deny_is_recorded_and_allows_only_when_asked_for() {
    let world = World::new().await;
    let (bot, request) = (world.bot(), Request::new(Subject::Agent("other"), "delete", "customer", "c1"));
    let mut evaluator = bot.evaluator().await.unwrap();
    let Evaluation::Refused(refusal) = evaluator.evaluate(&request).unwrap() else { panic!("allowed") };
    let id = refusal.id.to_string();
    drop(evaluator);
    for request in
        ["agent:bot refund customer:c1", "agent:nobody read customer:c1", "user:sam read customer:c1"]
    {
        assert!(!world.allows(request).await);
    }
    assert!(world.allows("agent:bot read customer:c2").await);

    let world = world.reopen().await;
    assert_eq!(world.events("c1").await, [DENIED; 4]);
    assert!(world.events("c2").await.is_empty());
    let entry = world.log().await.into_iter().find(|entry| entry.event_type == DENIED).unwrap();
    assert_eq!((&*entry.actor_id, entry.created_at), ("bot", START));
    assert_eq!((&entry.context["id"], &entry.context["policy"]), (&json!(id), &json!("no-deletes")));

    world.apply(&format!("{RULES}settings: {{authz: {{audit_allow_decisions: true}}}}")).await;
    assert!(world.allows("agent:bot read customer:c2").await);
    assert_eq!(world.events("c2").await, ["authzen.evaluation_allowed"]);
}

#[tokio::test]
async fn every_step_of_an_action_is_recorded_with_who_took_it() {
    let world = World::new().await;
    let id = world.approved().await;
    let lease = world.leased(&id).await;
    world.agent("runner").consume(&lease, "worker").await.unwrap();
    world.agent("runner").complete(&lease, Report::succeeded(&1)).await.unwrap();
    let log = world.log().await;
    let steps = log.iter().filter(|entry| entry.target_id == id);
    assert_eq!(
        steps.map(|entry| format!("{} {}", entry.actor_id, entry.event_type)).collect::<Vec<_>>(),
        [
            "bot action.requested",
            "bot action.decided",
            "maria action.voted",
            "maria action.approved",
            "maria action.decided",
            "bot action.decided",
            "bot action.lease-issued",
            "runner action.decided",
            "runner action.started",
            "runner action.completed",
        ]
    );
    assert!(log.iter().map(|entry| entry.id).eq(1..=log.len() as i64));

    let denied = world.requested(delete()).await;
    assert_eq!(code(world.bot().lease(&denied).await), Code::Denied);
    assert_eq!(
        world.events(&denied).await,
        ["action.requested", "action.decided", "action.decided", "action.refused"]
    );
    let mut log = world.log().await;
    assert_eq!(log.pop().unwrap().context["error"], "denied");
    let last = log.pop().unwrap().context;
    assert_eq!((&last["kind"], &last["reason"]), (&json!("deny"), &json!("policy_denied")));
    assert_eq!(last["metadata"], json!({"rules": ["`no-deletes`"]}));
}

#[tokio::test]
async fn no_input_result_or_token_is_recorded() {
    const SECRET: &str = "hunter2";
    let world = World::deciding(|asked: &Question| match &*asked.action.request.action {
        "send" => Ruling::ask(&format!("Send {}?", asked.action.input()), ["maria"]),
        _ => Rules::rule(asked),
    })
    .await;
    let unknown =
        ["int(input.amount) > 1", "input[input.amount] == 1", "timestamp(input.amount) > timestamp(0)"];
    let policies =
        unknown.map(|when| format!("{{name: '{when}', effect: require_approval, when: '{when}'}}"));
    world.add_policy(&policies.join("\n  - ")).await;
    let token = world.token("agent:bot", &[]).await;
    let (bot, admin) = (world.authenticate(&token.secret).await.unwrap(), world.admin());
    let input = json!({"amount": SECRET});
    let request = ActionRequest { context: input.as_object().cloned(), ..small().input(input.clone()) };

    let id = world.requested(request.clone()).await;
    admin.approve_with(&id, Terms { state: Some(input.clone()), ..Terms::default() }).await.unwrap();
    bot.execute(&id, async |_| Err::<(), _>(SECRET)).await.unwrap().receipt.unwrap();

    let keyed = request.clone().idempotency_key(SECRET);
    admin.reject(&world.requested(keyed.clone()).await, SECRET).await.unwrap();
    assert_eq!(bot.request(keyed).await.unwrap().decision.message(), Some(SECRET));
    bot.request(ActionRequest { action: "send".into(), ..request }).await.unwrap();
    let evaluation = Request::new(Subject::Agent("bot"), "refund", "customer", "c1").input(&input);
    assert!(!bot.is_allowed(&evaluation).await.unwrap());
    admin.revoke_token(&token.info.id).await.unwrap();

    assert_eq!(world.events(&token.info.id).await, ["token.issued", "token.revoked"]);
    for entry in world.log().await.iter().map(|entry| serde_json::to_string(entry).unwrap()) {
        assert!(!entry.contains(SECRET) && !entry.contains(&token.secret), "{entry}");
    }
}

#[tokio::test]
async fn the_log_is_filtered_and_paged() {
    let world = World::new().await;
    for number in 0..30 {
        world.advance(1);
        allows(&world.user(["sam", "lena"][number % 2]), &format!("user:sam read doc:{number}"))
            .await
            .unwrap();
        if number % 7 == 0 {
            world.requested(small()).await;
        }
    }
    let (admin, mut log) = (world.admin(), world.log().await);
    log.reverse();
    for (skip, limit) in [(0, 0), (0, 5), (3, 11), (40, 100), (99, 5)] {
        let page = admin.audit(&AuditFilter::default(), skip as u64, limit).await.unwrap();
        assert_eq!(page.total, 42);
        assert!(page.entries.iter().eq(log.iter().skip(skip).take(limit)), "{skip} {limit}");
    }
    let filter = AuditFilter {
        event_type: Some(DENIED.into()),
        actor_id: Some("sam".into()),
        since: Some(START + 3),
        until: Some(START + 11),
        ..AuditFilter::default()
    };
    let page = admin.audit(&filter, 1, 2).await.unwrap();
    assert_eq!(
        (page.total, page.entries.iter().map(|entry| &*entry.target_id).collect()),
        (5, vec!["8", "6"])
    );
}

#[tokio::test]
async fn a_store_that_stalls_or_fails_slows_evaluations_and_loses_none() {
    for fault in [Fault::Stall, Fault::Fail] {
        let world = World::new().await;
        let (before, id) = (world.log().await.len(), "x".repeat(limits::ID_BYTES));
        let (bot, request) = (world.bot(), Request::new(Subject::Agent("bot"), "delete", "customer", &id));
        world.faults.set(fault);
        let mut answered = 0;
        loop {
            let mut evaluation = pin!(bot.is_allowed(&request));
            answered += 1;
            assert!(answered * id.len() < limits::AUDIT_QUEUE_BYTES, "the queue has no bound");
            if timeout(Duration::from_millis(20), &mut evaluation).await.is_err() {
                world.faults.struck().await;
                world.faults.set(Fault::None);
                assert!(!evaluation.await.unwrap());
                break;
            }
        }
        let page = world.reopen().await.admin().audit(&AuditFilter::default(), 0, 1).await.unwrap();
        assert_eq!(page.total as usize, before + answered);
    }
}

/// Hangs until it is let go, and then fails a number of times.
struct Sink {
    let_go: watch::Receiver<bool>,
    failures: AtomicUsize,
    delivered: mpsc::UnboundedSender<AuditEntry>,
}

#[async_trait]
impl EventSink for Sink {
    async fn deliver(&self, _: &Organization, entry: &AuditEntry) -> Result<(), BoxError> {
        self.let_go.clone().wait_for(|go| *go).await?;
        // In the middle of a block, so that a retry of the whole block would show.
        if entry.event_type == "action.approved" && self.failures.load(Ordering::SeqCst) > 0 {
            self.failures.fetch_sub(1, Ordering::SeqCst);
            return Err("the collector is down".into());
        }
        Ok(self.delivered.send(entry.clone())?)
    }
}

async fn with_sink(
    hangs: bool,
    failures: usize,
) -> (World, watch::Sender<bool>, mpsc::UnboundedReceiver<AuditEntry>) {
    let ((go, let_go), (delivered, received)) = (watch::channel(!hangs), mpsc::unbounded_channel());
    let sink = Sink { let_go, failures: failures.into(), delivered };
    (World::built(|builder| builder.sink(sink)).await, go, received)
}

async fn assert_receives_the_log(world: &World, received: &mut mpsc::UnboundedReceiver<AuditEntry>) {
    for entry in world.log().await {
        assert_eq!(timeout(Duration::from_secs(10), received.recv()).await.unwrap(), Some(entry));
    }
    assert!(received.is_empty());
}

#[tokio::test]
async fn a_sink_that_hangs_or_fails_changes_no_action_and_gets_everything_in_order() {
    for (hangs, failures) in [(true, 0), (false, 1)] {
        let (world, go, mut received) = with_sink(hangs, failures).await;
        for _ in 0..15 {
            let id = world.approved().await;
            world.bot().execute(&id, async |_| Ok::<_, String>(1)).await.unwrap().receipt.unwrap();
            assert_eq!(world.status(&id).await, Status::Succeeded);
        }
        world.revoke(GRANT).await;
        assert!(!world.allows("agent:bot read customer:c1").await);
        go.send_replace(true);
        assert_receives_the_log(&world, &mut received).await;
    }
}

#[tokio::test]
async fn a_sink_gets_the_entries_of_a_commit_whose_answer_was_lost() {
    let (world, _go, mut received) = with_sink(false, 0).await;
    assert_receives_the_log(&world, &mut received).await;
    world.faults.set(Fault::LoseAnswer);
    assert_eq!(code(world.bot().request(large()).await), Code::Unavailable);
    let entry = timeout(Duration::from_secs(10), received.recv()).await.unwrap().unwrap();
    assert_eq!(entry.event_type, "action.requested");
}

#[tokio::test]
async fn a_queue_that_stays_full_refuses_evaluations_and_then_recovers() {
    let world = World::new().await;
    let (bot, id) = (world.bot(), "x".repeat(limits::ID_BYTES));
    let request = Request::new(Subject::Agent("bot"), "delete", "customer", &id);
    world.faults.set(Fault::Fail);
    let refusal = loop {
        if let Err(refusal) = bot.is_allowed(&request).await {
            break refusal;
        }
    };
    assert!(refusal.code() == sayso::Code::Unavailable && refusal.to_string().contains("audit log"));
    world.faults.set(Fault::None);
    assert!(world.allows("agent:bot read customer:c1").await);
}
