//! JIT requests: their scores, who decides them, and their tasks.

use std::sync::Arc;

use sayso::store::{ActionQuery, Store};
use sayso::{
    Caller, Code, JitRequest, JitState, JitStatus, Kind, Level, ListOptions, Review, Status, TaskRequest,
    TaskStatus,
};
use serde_json::{Value, json};

use super::races::race;
use super::world::World;
use crate::support::{DAY, MINUTE, code};

/// It ends in `policies`, so that a test can append its own.
pub(super) const RULES: &str = "
agents:
  - {id: bot, capabilities: ['file_access.*', delegate.on_behalf]}
  - {id: other}
users:
  - {id: maria, email: maria@example.com, roles: [reader]}
  - {id: omar}
  - {id: rita, roles: [reviewer]}
roles: {reviewer: [jit.approve], reader: [file_access.read]}
policies:
  - {name: no-secrets, effect: deny, resource_type: file_access, resource: 'secrets/*', action: read, message: Not those.}
";
pub(super) const ALLOW_ALL: &str = "  - {name: all, effect: allow}\n";
const HEURISTIC: &str = "settings: {jit: {auto_approve: heuristic}}\n";

pub(super) fn file(action: &str) -> Value {
    json!({"type": "file_access", "actions": [action], "identifier": "report.pdf"})
}

pub(super) fn secret() -> Value {
    json!({"type": "file_access", "actions": ["read"], "identifier": "secrets/key"})
}

pub(super) fn asking(task: &str, authorization_details: Value) -> JitRequest {
    JitRequest { task_id: task.into(), authorization_details, justification: None, requested_ttl: Some(300) }
}

pub(super) async fn open(agent: &Caller, asked: TaskRequest) -> String {
    agent.open_task(asked).await.unwrap().task_id
}

pub(super) fn below(parent: &str) -> TaskRequest {
    TaskRequest { parent_task_id: Some(parent.into()), ..TaskRequest::default() }
}

pub(super) fn for_user(user: &str) -> TaskRequest {
    TaskRequest { on_behalf_of: Some(user.into()), ..TaskRequest::default() }
}

impl World {
    pub(super) async fn jit(more: &str) -> Self {
        let world = Self::empty().await;
        world.apply(&format!("{RULES}{more}")).await;
        world
    }

    pub(super) async fn task(&self) -> String {
        open(&self.bot(), TaskRequest::default()).await
    }

    pub(super) async fn ask_in(&self, task: &str, details: Value) -> JitState {
        self.bot().request_permission(asking(task, details)).await.unwrap()
    }

    /// In a new task.
    pub(super) async fn ask_for(&self, details: Value) -> JitState {
        self.ask_in(&self.task().await, details).await
    }

    pub(super) async fn jit_status(&self, asked: &JitState) -> JitStatus {
        self.bot().permission_status(&asked.request_id).await.unwrap().status
    }
}

#[tokio::test]
async fn the_risk_vectors_hold_without_and_with_an_allow_by_the_rules() {
    let of = |kind: &str| json!({"type": kind, "actions": ["read"], "identifier": "x"});
    let vectors = [
        (file("read"), 0, [10, 0]),
        (file("write"), 0, [35, 15]),
        (file("delete"), 0, [55, 35]),
        (json!({"type": "file_access", "actions": ["delete"]}), 0, [70, 50]),
        (file("write"), 1, [45, 25]),
        (file("read"), 2, [75, 55]),
        (of("user_data"), 0, [80, 80]),
        (of("User-Data"), 0, [80, 80]),
        (of("payment_initiation"), 0, [80, 80]),
        (of("admin.action"), 0, [80, 80]),
        (of("payments"), 0, [10, 0]),
        (of("Medical-Record"), 0, [55, 35]),
        (json!({"type": "api_call", "actions": ["GET", "PUT"], "identifier": "/a/*"}), 0, [50, 30]),
    ];
    let settings = "settings: {jit: {auto_approve: heuristic, sensitive_types: [medical_record]}}";
    for (column, allow) in ["", ALLOW_ALL].into_iter().enumerate() {
        let world = World::jit(&format!("{allow}{settings}")).await;
        for (details, denials, scores) in &vectors {
            let task = world.task().await;
            for _ in 0..*denials {
                world.ask_in(&task, secret()).await;
            }
            let asked = world.ask_in(&task, details.clone()).await;
            let (level, status) = match scores[column] {
                ..25 => (Level::Low, JitStatus::Approved),
                25..50 => (Level::Medium, JitStatus::Approved),
                50..75 => (Level::High, JitStatus::Pending),
                _ => (Level::Critical, JitStatus::Pending),
            };
            assert_eq!(
                (asked.risk.score, asked.risk.level, asked.status),
                (scores[column], level, status),
                "{details}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_long_life_scores_more_and_so_does_every_request_past_the_twentieth_even_in_a_race() {
    let world = Arc::new(World::jit("").await);
    for (requested_ttl, score, granted) in [(None, 10, 600), (Some(601), 15, 601), (Some(1 << 40), 15, 900)] {
        let request = JitRequest { requested_ttl, ..asking(&world.task().await, file("read")) };
        let asked = world.bot().request_permission(request).await.unwrap();
        assert_eq!((asked.risk.score, asked.granted_ttl), (score, Some(granted)));
    }
    let task = world.task().await;
    let mut scores =
        race(&world, &task, async |world, task, _| world.ask_in(&task, file("read")).await.risk.score).await;
    scores.sort_unstable();
    assert_eq!(scores, [[10; 20].as_slice(), &[20; 44]].concat());
}

#[tokio::test]
async fn what_nothing_grants_waits_for_a_person_unless_the_organization_opts_out() {
    let mail = || json!({"type": "mail", "actions": ["read"], "identifier": "inbox"});
    let world = World::jit("").await;
    let asked = world.ask_for(mail()).await;
    assert_eq!((asked.status, asked.risk.level), (JitStatus::Pending, Level::Low));
    world.write(&["mail:inbox#read@agent:bot"]).await;
    assert_eq!(world.jit_status(&asked).await, JitStatus::Pending);
    assert_eq!(world.ask_for(mail()).await.status, JitStatus::Approved);
    let partly = json!({"type": "mail", "actions": ["read", "list"], "identifier": "inbox"});
    for beyond in [partly, json!({"type": "mail", "actions": ["read"]})] {
        assert_eq!(world.ask_for(beyond).await.status, JitStatus::Pending);
    }
    assert_eq!(World::jit(HEURISTIC).await.ask_for(mail()).await.status, JitStatus::Approved);
}

#[tokio::test]
async fn a_deny_policy_denies_outright_however_the_request_is_spelt() {
    let world = World::jit(&format!("{ALLOW_ALL}{HEURISTIC}")).await;
    for details in [
        secret(),
        json!([secret()]),
        json!({"type": "File_Access", "actions": ["list", "READ"], "identifier": "secrets/key"}),
        json!({"type": "file_access", "actions": ["read"], "identifier": "*"}),
        json!({"type": "file_access", "actions": ["read"], "identifier": null}),
    ] {
        let asked = world.ask_for(details).await;
        assert_eq!((asked.status, asked.risk.score), (JitStatus::Denied, 100));
        assert_eq!(asked.deny_reason.as_deref(), Some("denied_by_policy"));
        assert_eq!(code(world.admin().approve(&asked.request_id).await), Code::NotRequestable);
        assert_eq!(code(world.bot().permission_token(&asked.request_id).await), Code::RequestNotApproved);
    }
    assert!(world.admin().approvals(&ListOptions::default()).await.unwrap().data.is_empty());

    let asked = world.ask_for(secret()).await;
    world.apply(&RULES.replace("secrets/*", "nothing")).await;
    assert_eq!(code(world.admin().approve(&asked.request_id).await), Code::NotRequestable);
    world.advance(DAY);
    assert_eq!(world.jit_status(&asked).await, JitStatus::Denied);
}

#[tokio::test]
async fn details_that_name_nothing_definite_are_refused_and_not_stored() {
    let world = World::jit(HEURISTIC).await;
    let task = world.task().await;
    let with = |key: &str, value: Value| {
        let mut details = file("read");
        details[key] = value;
        details
    };
    for details in [
        json!(null),
        json!([file("read"), file("read")]),
        with("actions", json!(null)),
        with("actions", json!([])),
        with("actions", json!("read")),
        with("actions", json!(["*"])),
        with("actions", json!(["read "])),
        with("actions", json!(vec!["read"; 21])),
        with("type", json!("file.**")),
        with("type", json!(7)),
        with("identifier", json!(["a"])),
        with("identifier", json!("")),
        with("locations", json!("https://a.example")),
        with("Actions", json!(["delete"])),
        with("actionſ", json!(["delete"])),
        with("note", json!("x".repeat(9000))),
    ] {
        let refused = world.bot().request_permission(asking(&task, details.clone())).await;
        assert_eq!(code(refused), Code::InvalidAuthorizationDetails, "{details}");
    }
    let no_time = JitRequest { requested_ttl: Some(0), ..asking(&task, file("read")) };
    assert_eq!(code(world.bot().request_permission(no_time).await), Code::InvalidRequest);
    let stored = ListOptions { kind: Some(Kind::Jit), ..ListOptions::default() };
    assert!(world.admin().actions(&stored).await.unwrap().data.is_empty());
}

#[tokio::test]
async fn an_approval_policy_or_a_limit_always_sends_it_to_a_person() {
    let policy = "  - {name: big, effect: require_approval, action: read, when: input.size > 5, approvers: 'user:omar'}\n";
    let limit = "limits: [{name: few, resource_type: file_access, action: write, window: 1h, calls: 100}]\n";
    let world = World::jit(&format!("{ALLOW_ALL}{policy}{limit}{HEURISTIC}")).await;
    let sized = |size: u8, actions: Value| json!({"type": "file_access", "actions": actions, "identifier": "a", "size": size});
    assert_eq!(world.ask_for(sized(5, json!(["read"]))).await.status, JitStatus::Approved);
    assert_eq!(world.ask_for(file("write")).await.status, JitStatus::Pending);

    let id = world.ask_for(sized(6, json!(["read"]))).await.request_id;
    assert_eq!(code(world.user("rita").approve(&id).await), Code::Forbidden);
    assert_eq!(world.user("omar").approve(&id).await.unwrap().status, Status::Ready);

    // Omar answers for reads, and cannot wave a deletion through beside one.
    let id = world.ask_for(sized(6, json!(["read", "delete"]))).await.request_id;
    assert_eq!(world.user("omar").approve(&id).await.unwrap().status, Status::Pending);
    assert_eq!(world.user("rita").approve(&id).await.unwrap().status, Status::Ready);
}

#[tokio::test]
async fn a_reviewer_decides_once_and_the_agent_never_sees_the_notes() {
    let world = World::jit("").await;
    let (rita, id) =
        (world.bearer("user:rita", &["jit:approve"]).await, world.ask_for(file("delete")).await.request_id);
    assert_eq!(rita.waiting(Kind::Jit, 0, 10).await.unwrap().1, 1);
    assert_eq!(code(rita.approvals(&ListOptions::default()).await), Code::Forbidden);
    assert_eq!(code(world.user("omar").approve_permission(&id, Review::default()).await), Code::Forbidden);
    assert_eq!(code(world.bot().approve_permission(&id, Review::default()).await), Code::SelfApproval);

    let review = |ttl| Review { ttl: Some(ttl), notes: Some("Looks odd".into()), agent_message: None };
    assert_eq!(rita.approve_permission(&id, review(60)).await.unwrap().granted_ttl, Some(60));
    assert_eq!(code(rita.approve_permission(&id, review(60)).await), Code::RequestNotPending);
    assert_eq!(code(rita.deny_permission(&id, review(60)).await), Code::RequestNotPending);
    assert_eq!(world.admin().inspect(&id).await.unwrap().notes, ["Looks odd"]);
    assert_eq!(code(world.bot().inspect(&id).await), Code::UnknownAction);
    assert_eq!(code(world.bot().lease(&id).await), Code::UnknownAction);

    let id = world.ask_for(file("delete")).await.request_id;
    assert_eq!(rita.approve_permission(&id, review(900)).await.unwrap().granted_ttl, Some(300));
    let id = world.ask_for(file("delete")).await.request_id;
    rita.deny_permission(&id, review(1)).await.unwrap();
    let told = world.bot().permission_status(&id).await.unwrap();
    assert_eq!((told.status, told.has_notes, &told.agent_message), (JitStatus::Denied, true, &None));
    assert!(!format!("{told:?}{:?}", world.log().await).contains("Looks odd"));
}

#[tokio::test]
async fn a_task_for_a_user_needs_that_users_consent_to_everything() {
    let policy = "  - {name: writes, effect: require_approval, action: write, approvers: 'user:omar'}\n";
    let world = World::jit(&format!("{ALLOW_ALL}{policy}")).await;
    assert_eq!(code(world.agent("other").open_task(for_user("maria")).await), Code::Forbidden);
    let parent = open(&world.bot(), for_user("maria@example.com")).await;
    let omars = TaskRequest { on_behalf_of: Some("omar".into()), ..below(&parent) };
    assert_eq!(code(world.bot().open_task(omars).await), Code::Forbidden);

    let task = open(&world.bot(), below(&parent)).await;
    let asked = world.ask_in(&task, file("read")).await;
    assert_eq!((asked.status, asked.needs_consent), (JitStatus::Pending, true));
    for other in [world.admin(), world.user("rita")] {
        assert_eq!(code(other.approve(&asked.request_id).await), Code::Forbidden);
        assert_eq!(code(other.reject(&asked.request_id, "no").await), Code::Forbidden);
    }
    assert_eq!(world.user("maria").approve(&asked.request_id).await.unwrap().status, Status::Ready);

    // Naming a friendly user is no way round a policy's approvers.
    let id = world.ask_in(&task, file("write")).await.request_id;
    assert_eq!(world.user("maria").approve(&id).await.unwrap().status, Status::Pending);
    assert_eq!(world.user("omar").approve(&id).await.unwrap().status, Status::Ready);

    let nobodys = world.ask_in(&open(&world.bot(), for_user("nobody@example.com")).await, file("read")).await;
    assert_eq!(nobodys.status, JitStatus::Pending);
    assert_eq!(code(world.admin().approve(&nobodys.request_id).await), Code::Forbidden);
}

#[tokio::test]
async fn the_third_denial_by_a_policy_or_a_person_suspends_the_whole_tree() {
    let world = World::jit("").await;
    let root = world.task().await;
    let child = open(&world.bot(), below(&root)).await;
    let (waiting, rejected) =
        (world.ask_in(&root, file("delete")).await, world.ask_in(&child, file("delete")).await);
    world.ask_in(&root, secret()).await;
    world.ask_in(&child, secret()).await;
    world.user("rita").reject(&rejected.request_id, "Not today").await.unwrap();

    for task in [&root, &child] {
        assert_eq!(world.bot().task(task).await.unwrap().status, TaskStatus::Suspended);
        assert_eq!(
            code(world.bot().request_permission(asking(task, file("read"))).await),
            Code::TaskNotActive
        );
        assert_eq!(code(world.bot().open_task(below(task)).await), Code::TaskNotActive);
    }
    assert!(world.admin().approvals(&ListOptions::default()).await.unwrap().data.is_empty());
    assert_eq!(code(world.user("rita").approve(&waiting.request_id).await), Code::NotRequestable);
    assert_eq!(world.jit_status(&waiting).await, JitStatus::Expired);
    // A new task has a new count, and meets the same deny policies.
    assert_eq!(world.ask_for(secret()).await.status, JitStatus::Denied);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_racing_denials_just_three_count() {
    let world = Arc::new(World::jit("").await);
    let ask = async |world: Arc<World>, task: String, _| {
        world.bot().request_permission(asking(&task, secret())).await
    };
    let outcomes = race(&world, &world.task().await, ask).await;
    let refusals: Vec<_> = outcomes.into_iter().filter_map(|one| Some(one.err()?.code())).collect();
    assert_eq!(refusals, [Code::TaskNotActive; 61]);
    assert_eq!(world.log().await.iter().filter(|entry| entry.event_type == "jit.task_suspended").count(), 1);
}

#[tokio::test]
async fn a_task_is_its_agents_own_and_ends_with_its_parent() {
    let world = World::jit("").await;
    let (bot, other) = (world.bot(), world.agent("other"));
    let root = bot.open_task(TaskRequest::default()).await.unwrap();
    world.advance(58 * MINUTE);
    let child = bot.open_task(below(&root.task_id)).await.unwrap();
    assert_eq!(child.expires_at, root.expires_at);
    let asked = world.ask_in(&child.task_id, file("read")).await;
    assert_eq!(asked.granted_ttl, Some(120));

    assert_eq!(code(other.request_permission(asking(&root.task_id, file("read"))).await), Code::NotFound);
    assert_eq!(code(other.open_task(below(&root.task_id)).await), Code::NotFound);
    assert_eq!(code(other.end_task(&root.task_id, TaskStatus::Completed).await), Code::NotFound);
    assert_eq!(code(other.permission_status(&asked.request_id).await), Code::NotFound);
    assert_eq!(code(other.permission_token(&asked.request_id).await), Code::NotFound);
    assert_eq!(code(bot.task(&asked.request_id).await), Code::NotFound);
    assert_eq!(code(bot.lease(&root.task_id).await), Code::UnknownAction);
    assert_eq!(code(world.admin().open_task(TaskRequest::default()).await), Code::Forbidden);

    let mut deepest = child.task_id.clone();
    for _ in 1..8 {
        deepest = open(&bot, below(&deepest)).await;
    }
    assert_eq!(code(bot.open_task(below(&deepest)).await), Code::InvalidRequest);

    let ended = bot.end_task(&root.task_id, TaskStatus::Failed).await.unwrap();
    assert_eq!(bot.end_task(&root.task_id, TaskStatus::Completed).await.unwrap(), ended);
    assert_eq!(bot.task(&deepest).await.unwrap().status, TaskStatus::Cancelled);
    assert_eq!(code(bot.permission_token(&asked.request_id).await), Code::TaskNotActive);
    world.advance(2 * MINUTE);
    assert_eq!(bot.task(&child.task_id).await.unwrap().status, TaskStatus::Expired);
}

#[tokio::test]
async fn the_audit_log_says_what_the_rules_made_of_each_request() {
    let world = World::jit("  - {name: reads, effect: allow, action: read}\n").await;
    for (details, decision, score) in
        [(file("read"), "allow", 0), (file("write"), "none", 35), (secret(), "deny", 100)]
    {
        let asked = world.ask_for(details).await;
        let log = world.log().await;
        let about: Vec<_> = log.iter().filter(|entry| entry.target_id == asked.request_id).collect();
        let last = if decision == "deny" { "jit.permission_denied" } else { "jit.permission_approved" };
        assert_eq!(world.events(&asked.request_id).await, ["jit.permission_requested", "jit.decided", last]);
        for context in about.iter().map(|entry| &entry.context) {
            let told = ["pdp_consulted", "pdp_decision", "risk_score", "task_id", "request_id"]
                .map(|key| &context[key]);
            assert_eq!(json!(told), json!([true, decision, score, asked.task_id, asked.request_id]));
        }
    }
    world.apply("agents: [{id: bot}]").await;
    assert!(!world.ask_for(file("read")).await.risk.pdp_consulted);
}

#[tokio::test]
async fn what_tasks_leave_behind_is_purged() {
    let world = World::jit("").await;
    let task = world.task().await;
    for details in [file("read"), file("delete"), secret()] {
        world.ask_in(&task, details).await;
    }
    world.bot().end_task(&world.task().await, TaskStatus::Completed).await.unwrap();
    world.purge().await.unwrap();
    assert_eq!(world.bot().task(&task).await.unwrap().denials, 1);

    world.advance(DAY);
    world.purge().await.unwrap();
    assert_eq!((world.rows_in("charges", "amount").await, world.rows_in("totals", "total").await), (0, 0));
    let open = ActionQuery::Open { sequence: i64::MAX, agent: None };
    world.close().await.unwrap();
    let store = world.fixture.store().await;
    assert!(store.actions(1, open, 10).await.unwrap().is_empty());
    store.close().await;
    let world = world.reopen().await;
    world.advance(90 * DAY);
    assert_eq!(world.purge().await.unwrap().actions, 5);
}

#[tokio::test]
async fn a_user_whom_the_agent_chose_cannot_alone_give_away_what_is_risky_and_not_theirs() {
    let more = "tuples: ['permission:payment.initiate#grantee@user:maria']
limits: [{name: writes, action: write, window: 1h, calls: 5}]\n";
    let world = World::jit(more).await;
    let of = |kind: &str, action: &str| json!({"type": kind, "actions": [action], "identifier": "p1"});
    for (user, details, is_enough) in [
        ("omar", of("payment", "initiate"), false),
        ("omar", file("write"), false),
        ("maria", of("payment", "initiate"), true),
        ("omar", file("delete"), true),
        ("omar", of("calendar", "read"), true),
    ] {
        let task = open(&world.bot(), for_user(user)).await;
        let id = world.ask_in(&task, details.clone()).await.request_id;
        let consented = world.user(user).approve(&id).await.unwrap();
        assert_eq!(consented.status == Status::Ready, is_enough, "{user} {details}");
        if !is_enough {
            let reviewed = world.user("rita").approve_permission(&id, Review::default()).await.unwrap();
            assert_eq!(reviewed.status, JitStatus::Approved);
        }
    }
    let world = World::jit(HEURISTIC).await;
    let id =
        world.ask_in(&open(&world.bot(), for_user("omar")).await, of("payment", "initiate")).await.request_id;
    assert_eq!(world.user("omar").approve(&id).await.unwrap().status, Status::Pending);
}
