//! AuthZEN's access requests: from a requestable deny to an evaluation with its approval.

use std::sync::Arc;

use sayso::policy::{Request, Subject, json};
use sayso::{
    AccessStatus, AccessTask, Caller, Code, Evaluation, Kind, ListOptions, NextAction, Result, Status,
    Submission,
};
use serde_json::{Value, json};

use super::races::race;
use super::world::{GRANT, MARIA, RULES, World, large};
use crate::support::{DAY, MINUTE, START, code};

/// An evaluation of a refund.
#[derive(Clone)]
struct Refund {
    subject: Subject<'static>,
    customer: &'static str,
    context: json::Object,
}

impl Refund {
    fn large() -> Self {
        Self { subject: Subject::Agent("bot"), customer: "c1", context: json::Object::new() }
            .with("input", json!({"amount": 12_000}))
    }

    fn with(&self, key: &str, value: Value) -> Self {
        let mut changed = self.clone();
        changed.context.insert(key.into(), value);
        changed
    }

    fn request(&self) -> Request<'_> {
        Request::new(self.subject, "refund", "customer", self.customer).context(&self.context)
    }

    /// What `caller` would submit after being refused.
    async fn denied(&self, caller: &Caller) -> Submission {
        let mut evaluator = caller.evaluator().await.unwrap();
        let Evaluation::Refused(refusal) = evaluator.answer(&self.request()).await.unwrap() else {
            panic!("allowed")
        };
        let binding_token = refusal.offer.map(|offer| offer.binding_token);
        Submission { binding_token, evaluation_id: Some(refusal.id.to_string()), ..Submission::default() }
    }

    async fn submit(&self, caller: &Caller) -> Result<AccessTask> {
        caller.request_access(&self.request(), self.denied(caller).await).await
    }

    /// `allowed`, or the reason of the refusal.
    async fn presenting(&self, caller: &Caller, id: &str) -> &'static str {
        let (mut evaluator, again) =
            (caller.evaluator().await.unwrap(), self.with("approval", json!({"id": id})));
        match evaluator.answer(&again.request()).await.unwrap() {
            Evaluation::Refused(refusal) => {
                assert_eq!(refusal.offer.is_some(), refusal.next_action == Some(NextAction::Request));
                refusal.reason
            }
            _ => "allowed",
        }
    }
}

impl World {
    /// The id of the bot's request, which Maria has approved.
    async fn granted(&self, refund: &Refund) -> String {
        let id = refund.submit(&self.bot()).await.unwrap().id;
        self.user("maria").approve(&id).await.unwrap();
        id
    }
}

#[tokio::test]
async fn an_approval_allows_its_evaluation_any_number_of_times_until_it_ends() {
    let (world, refund) = (World::new().await, Refund::large());
    let (bot, id) = (world.bot(), refund.submit(&world.bot()).await.unwrap().id);
    assert_eq!(refund.presenting(&bot, &id).await, "grant_pending");
    let inbox = world.user("maria").approvals(&ListOptions::default()).await.unwrap().data;
    assert_eq!(
        (inbox[0].kind, inbox[0].state.action.input()),
        (Kind::AccessRequest, &json!({"amount": 12_000}))
    );
    assert_eq!(code(world.user("sam").approve(&id).await), Code::Forbidden);
    world.user("maria").approve(&id).await.unwrap();

    for _ in 0..2 {
        assert_eq!(refund.presenting(&bot, &id).await, "allowed");
    }
    assert_eq!(code(bot.lease(&id).await), Code::UnknownAction);
    assert!(!bot.is_allowed(&refund.with("approval", json!({"id": id})).request()).await.unwrap());
    world.advance(15 * MINUTE);
    assert_eq!(refund.presenting(&bot, &id).await, "approval_expired");
    let task = bot.access_task(&id).await.unwrap();
    assert_eq!((task.status, task.approved), (AccessStatus::Approved, Some((START, START + 15 * MINUTE))));
    let used = world.log().await.into_iter().filter(|entry| entry.event_type == "authzen.evaluation_allowed");
    assert_eq!(
        used.map(|entry| entry.context["approval"].clone()).collect::<Vec<_>>(),
        [json!(id), json!(id)]
    );
}

#[tokio::test]
async fn an_input_that_is_given_beside_the_context_is_shown_and_bound_too() {
    let world = World::new().await;
    let (bot, asked, larger) = (world.bot(), json!({"amount": 12_000}), json!({"amount": 99_000}));
    let mut request = Request::new(Subject::Agent("bot"), "refund", "customer", "c1");
    request.input = Some(&asked);
    let mut evaluator = bot.evaluator().await.unwrap();
    let Evaluation::Refused(refusal) = evaluator.answer(&request).await.unwrap() else { panic!("allowed") };
    let binding_token = refusal.offer.map(|offer| offer.binding_token);
    let task = bot.request_access(&request, Submission { binding_token, ..Submission::default() }).await;
    let id = task.unwrap().id;
    assert_eq!(world.user("maria").approve(&id).await.unwrap().action.input(), &asked);

    let approval = json::Object::from_iter([("approval".into(), json!({"id": id}))]);
    let mut both = approval.clone();
    both.insert("input".into(), asked.clone());
    for (input, context, expected) in [
        (&asked, &approval, Ok(true)),
        (&larger, &approval, Ok(false)),
        (&larger, &both, Err(Code::InvalidRequest)),
    ] {
        (request.input, request.context) = (Some(input), Some(context));
        let answer = evaluator.answer(&request).await.map_err(|error| error.code());
        assert_eq!(answer.map(|answer| !matches!(answer, Evaluation::Refused(_))), expected, "{input}");
    }
}

#[tokio::test]
async fn an_approval_covers_nothing_else_and_serves_no_other_caller() {
    let (world, refund) = (World::new().await, Refund::large().with("region", json!("eu")));
    let (bot, id) = (world.bot(), world.granted(&refund).await);
    for other in [
        refund.with("input", json!({"amount": 12_001})),
        Refund { customer: "c2", ..refund.clone() },
        Refund { subject: Subject::Agent("other"), ..refund.clone() },
    ] {
        assert_eq!(other.presenting(&bot, &id).await, "out_of_scope");
    }
    let action = world.requested(large()).await;
    world.user("maria").approve(&action).await.unwrap();
    for (caller, id) in
        [(world.agent("other"), &*id), (world.admin(), &id), (world.bot(), &action), (world.bot(), "?")]
    {
        assert_eq!(refund.presenting(&caller, id).await, "approval_unverifiable");
    }

    // The context counts as far as an approval policy reads it, even one that came later.
    let elsewhere = refund.with("region", json!("us"));
    assert_eq!(elsewhere.presenting(&bot, &id).await, "allowed");
    world
        .add_policy(
            "{name: us, effect: require_approval, when: context.region == 'us', approvers: 'user:maria'}",
        )
        .await;
    assert_eq!(elsewhere.presenting(&bot, &id).await, "out_of_scope");
    assert_eq!(refund.presenting(&bot, &id).await, "allowed");
}

#[tokio::test]
async fn an_approval_beats_no_change_of_the_rules_and_no_kill() {
    for (change, reason) in [
        ("grant", "policy_denied"),
        ("deny", "policy_denied"),
        ("approver", "approval_expired"),
        ("quorum", "approval_expired"),
        ("kill", "approval_expired"),
    ] {
        let (world, refund) = (World::new().await, Refund::large());
        let id = world.granted(&refund).await;
        match change {
            "grant" => world.revoke(GRANT).await,
            "approver" => world.revoke(MARIA).await,
            "deny" => world.add_policy("{name: freeze, effect: deny}").await,
            "quorum" => world.add_policy("{name: two, effect: require_approval, quorum: 2}").await,
            _ => {
                world.admin().kill("bot", "test").await.unwrap();
                world.admin().restore("bot", "test").await.unwrap();
            }
        }
        assert_eq!(refund.presenting(&world.bot(), &id).await, reason, "{change}");
    }
}

#[tokio::test]
async fn only_the_very_deny_can_be_submitted_and_only_in_time() {
    let (world, refund) = (World::new().await, Refund::large());
    let (bot, denial) = (world.bot(), refund.denied(&world.bot()).await);
    let submit = async |refund: &Refund, submission: Submission| {
        code(bot.request_access(&refund.request(), submission).await)
    };
    assert_eq!(
        submit(&refund.with("input", json!({"amount": 6000})), denial.clone()).await,
        Code::InvalidDenialBinding
    );
    let access_token =
        world.admin().agent_token("bot", &[], std::time::Duration::from_secs(60)).await.unwrap();
    for binding_token in [None, Some("a.b.c".into()), Some(access_token.secret)] {
        assert_eq!(
            submit(&refund, Submission { binding_token, ..denial.clone() }).await,
            Code::InvalidDenialBinding
        );
    }
    let renamed = Submission { evaluation_id: Some("decision_1".into()), ..denial.clone() };
    assert_eq!(submit(&refund, renamed).await, Code::InvalidDenialBinding);
    assert_eq!(code(world.authenticate(denial.binding_token.as_ref().unwrap()).await), Code::InvalidToken);
    for actor in [json!({"id": "other"}), json!({"id": "bot", "act": {"id": "other"}})] {
        let client = json!({"actor": actor}).as_object().cloned();
        assert_eq!(submit(&refund, Submission { client, ..denial.clone() }).await, Code::Forbidden);
    }
    let reader = world.bearer("agent:bot", &["actions.read"]).await;
    assert_eq!(code(reader.request_access(&refund.request(), denial.clone()).await), Code::Forbidden);

    assert_eq!(
        code(Refund { subject: Subject::Agent("runner"), ..refund.clone() }.submit(&bot).await),
        Code::NotRequestable
    );
    world.revoke(GRANT).await;
    assert_eq!(submit(&refund, denial.clone()).await, Code::NotRequestable);
    world.advance(10 * MINUTE);
    assert_eq!(submit(&refund, denial).await, Code::ExpiredDenial);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn submissions_with_one_key_are_one_request_even_in_a_race() {
    let (world, refund) = (Arc::new(World::new().await), Refund::large());
    let keyed = Submission { idempotency_key: Some("k".into()), ..refund.denied(&world.bot()).await };
    let submit = |world: Arc<World>, _, _| {
        let (refund, keyed) = (refund.clone(), keyed.clone());
        async move { world.bot().request_access(&refund.request(), keyed).await.unwrap().id }
    };
    let mut ids = race(&world, "", submit).await;
    ids.dedup();
    assert_eq!(ids.len(), 1);
    let urgent = Submission { emergency: true, ..keyed.clone() };
    assert_eq!(code(world.bot().request_access(&refund.request(), urgent).await), Code::DuplicateRequest);
    assert_ne!(
        world.agent("other").request_access(&refund.request(), keyed.clone()).await.unwrap().id,
        ids[0]
    );
    world.advance(2 * DAY);
    let late = world.bot().request_access(&refund.request(), keyed).await.unwrap();
    assert_eq!((&late.id, late.status), (&ids[0], AccessStatus::Expired));
}

#[tokio::test]
async fn a_task_leaves_pending_once() {
    let (world, refund) = (World::new().await, Refund::large());
    let bot = world.bot();
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(refund.submit(&bot).await.unwrap().id);
    }
    assert_eq!(code(world.agent("other").cancel_access(&ids[0]).await), Code::UnknownTask);
    bot.cancel_access(&ids[0]).await.unwrap();
    world.user("maria").reject(&ids[1], "Too much").await.unwrap();
    assert_eq!(refund.presenting(&bot, &ids[1]).await, "policy_denied");
    world.add_policy("{name: freeze, effect: deny}").await;
    assert_eq!(bot.access_task(&ids[2]).await.unwrap().status, AccessStatus::Denied);

    world.apply(RULES).await;
    for pause in [0, 2 * DAY] {
        world.advance(pause);
        for (id, status) in
            ids.iter().zip([AccessStatus::Cancelled, AccessStatus::Denied, AccessStatus::Denied])
        {
            assert!(world.user("maria").approve(id).await.is_err());
            assert_eq!(code(bot.cancel_access(id).await), Code::InvalidTaskState);
            assert_eq!(bot.access_task(id).await.unwrap().status, status);
        }
    }
    world.advance(30 * DAY);
    world.purge().await.unwrap();
    assert_eq!(code(bot.access_task(&ids[0]).await), Code::TaskExpired);
}

#[tokio::test]
async fn a_users_request_is_summarized_and_counts_towards_no_limit() {
    let world = World::new().await;
    let policy =
        "{name: told, effect: require_approval, summary: \"user.id + ' refunds ' + string(input.amount)\"}";
    world.add_policy(&format!("{policy}\nlimits: [{{name: few, window: 1d, calls: 1}}]")).await;
    world.write(&["permission:customer.refund#grantee@user:sam"]).await;
    let refund = Refund { subject: Subject::User("sam"), ..Refund::large() };
    let brief = world.admin().brief(&refund.submit(&world.user("sam")).await.unwrap().id).await.unwrap();
    assert_eq!((brief.summaries, brief.allowances), (vec!["sam refunds 12000".to_owned()], Vec::new()));
}

#[tokio::test]
async fn nobody_approves_their_own_access_and_no_approval_outlasts_what_was_asked() {
    let world = World::new().await;
    world.write(&["permission:customer.refund#grantee@user:maria"]).await;
    let (refund, portal) =
        (Refund { subject: Subject::User("maria"), ..Refund::large() }, world.agent("runner"));
    let briefly = Submission { requested_until: Some(START + MINUTE), ..refund.denied(&portal).await };
    let id = portal.request_access(&refund.request(), briefly).await.unwrap().id;
    assert_eq!(code(world.user("maria").approve(&id).await), Code::SelfApproval);
    assert!(world.user("maria").approvals(&ListOptions::default()).await.unwrap().data.is_empty());
    let state = world.user("omar").approve(&id).await.unwrap();
    assert_eq!((state.status, state.approval.unwrap().approved_until), (Status::Ready, START + MINUTE));
    assert_eq!(refund.presenting(&portal, &id).await, "allowed");
}

#[tokio::test]
async fn a_request_about_another_names_its_submitter_and_ends_with_it() {
    let world = World::new().await;
    world.apply(&format!("{RULES}notices: [{{name: chat, slack: 'https://chat.invalid/x'}}]")).await;
    let id = Refund::large().submit(&world.agent("other")).await.unwrap().id;
    let notice = world.claim_notices().await.unwrap().remove(0);
    assert_eq!((&*notice.agent_id, notice.submitted_by.as_deref()), ("bot", Some("agent:other")));
    world.admin().kill("other", "It posed as the bot").await.unwrap();
    world.admin().restore("other", "It is mended").await.unwrap();
    assert!(world.user("maria").approvals(&ListOptions::default()).await.unwrap().data.is_empty());
    assert_eq!(code(world.user("maria").approve(&id).await), Code::NotRequestable);
}

#[tokio::test]
async fn a_submitter_whose_quota_is_full_is_told_so() {
    let world = World::new().await;
    let ask = |_| {
        let bot = world.bot();
        async move { bot.request(large()).await.unwrap() }
    };
    (0..sayso::limits::WAITING).map(ask).collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!(code(Refund::large().submit(&world.bot()).await), Code::LimitExceeded);
}
