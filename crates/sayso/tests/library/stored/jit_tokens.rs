//! The one token of an approved JIT request, and all that ends it.

use std::sync::Arc;

use sayso::oauth::{AccessToken, Exchange};
use sayso::{Caller, Code, ItemStatus, JitStatus, Rotation, TaskRequest, TaskStatus, Terms};
use serde_json::{Value, json};

use super::jit::{ALLOW_ALL, RULES, asking, below, file, for_user, open, secret};
use super::races::{race, winner};
use super::world::World;
use crate::support::{MINUTE, START, code};

impl World {
    async fn jit_token(&self, task: &str, details: Value) -> AccessToken {
        self.bot().permission_token(&self.ask_in(task, details).await.request_id).await.unwrap()
    }

    async fn is_active(&self, token: &AccessToken) -> bool {
        self.admin().introspect(&token.secret).await.unwrap().is_some()
    }

    /// The bot with a token that carries this user's authority, and that user's own key.
    async fn lent_by(&self, user: &str, scopes: &[&str]) -> (Caller, String) {
        let (user, bot) = (self.token(user, scopes).await, self.token("agent:bot", &[]).await);
        let exchange =
            Exchange { subject_token: &user.secret, actor_token: Some(&bot.secret), ..Exchange::default() };
        (self.authenticate(&self.exchange(exchange).await.unwrap().secret).await.unwrap(), user.info.id)
    }
}

#[tokio::test]
async fn a_token_says_just_what_was_approved_and_opens_nothing_here() {
    let world = World::jit("").await;
    let root = world.task().await;
    let (task, mut details) = (open(&world.bot(), below(&root)).await, file("read"));
    (details["locations"], details["purpose"]) = (json!(["https://files.example"]), json!("audit"));
    let token = world.jit_token(&task, details.clone()).await;
    let claims = json!(world.admin().introspect(&token.secret).await.unwrap());
    let told =
        ["sub", "aud", "scope", "jit", "parent_task_id", "authorization_details"].map(|name| &claims[name]);
    let sub = format!("agent:bot:task:{task}");
    assert_eq!(json!(told), json!([sub, details["locations"], "", true, root, [details]]));
    assert_eq!(token.expires_in(), 300);

    assert_eq!(code(world.authenticate(&token.secret).await), Code::InvalidToken);
    assert_eq!(
        code(world.authenticate_for(&token.secret, "https://files.example").await),
        Code::InvalidToken
    );
    let exchange = Exchange { subject_token: &token.secret, ..Exchange::default() };
    assert_eq!(code(world.exchange(exchange).await), Code::InvalidGrant);
    assert!(!format!("{:?}", world.log().await).contains(&token.secret));
    world.advance(5 * MINUTE);
    assert!(!world.is_active(&token).await);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn of_racing_callers_one_gets_the_token() {
    let world = Arc::new(World::jit("").await);
    let id = world.ask_for(file("read")).await.request_id;
    let outcomes = race(&world, &id, async |world, id, _| world.bot().permission_token(&id).await).await;
    assert!(world.is_active(&winner(outcomes, Code::TokenAlreadyIssued)).await);
}

#[tokio::test]
async fn an_approval_waits_five_minutes_for_its_token_and_the_token_outlasts_no_vote() {
    let world = World::jit("").await;
    let (unreviewed, late, brief) = (
        world.ask_for(file("read")).await,
        world.ask_for(file("delete")).await,
        world.ask_for(file("delete")).await,
    );
    assert_eq!(code(world.bot().permission_token(&late.request_id).await), Code::RequestNotApproved);
    world.user("rita").approve(&late.request_id).await.unwrap();
    let terms = Terms { approved_until: Some(START + MINUTE), ..Terms::default() };
    world.user("rita").approve_with(&brief.request_id, terms).await.unwrap();
    assert_eq!(world.bot().permission_token(&brief.request_id).await.unwrap().expires_in(), 60);

    let fetched_late = world.ask_for(file("delete")).await;
    world.user("rita").approve(&fetched_late.request_id).await.unwrap();
    world.advance(4 * MINUTE);
    let token = world.bot().permission_token(&fetched_late.request_id).await.unwrap();
    world.advance(MINUTE);
    assert!(world.is_active(&token).await);
    for asked in [unreviewed, late] {
        assert_eq!(world.jit_status(&asked).await, JitStatus::Expired);
        assert_eq!(code(world.bot().permission_token(&asked.request_id).await), Code::RequestNotApproved);
    }
}

#[tokio::test]
async fn the_rules_are_asked_again_at_issue_and_at_each_introspection() {
    let deny = format!("{RULES}  - {{name: freeze, effect: deny}}");
    let ungranted = RULES.replace("'file_access.*', ", "");
    for (action, rules, refusal) in [
        ("read", &*deny, Code::DeniedByPolicy),
        ("read", &ungranted, Code::RequestNotApproved),
        // Only the allow's reduction let this one through.
        ("delete", RULES, Code::RequestNotApproved),
    ] {
        let world = World::jit(ALLOW_ALL).await;
        let task = world.task().await;
        let (token, asked) =
            (world.jit_token(&task, file(action)).await, world.ask_in(&task, file(action)).await);
        world.apply(rules).await;
        assert!(!world.is_active(&token).await, "{rules}");
        assert_eq!(code(world.bot().permission_token(&asked.request_id).await), refusal);
    }
}

#[tokio::test]
async fn a_token_dies_with_its_task_its_parent_a_suspension_a_revocation_and_its_key() {
    let world = World::jit("").await;
    for ending in ["task", "parent", "denials", "revocation", "key"] {
        let root = world.task().await;
        let task = open(&world.bot(), below(&root)).await;
        let token = world.jit_token(&task, file("read")).await;
        assert!(world.is_active(&token).await);
        match ending {
            "task" => _ = world.bot().end_task(&task, TaskStatus::Completed).await.unwrap(),
            "parent" => _ = world.bot().end_task(&root, TaskStatus::Cancelled).await.unwrap(),
            "revocation" => world.bot().revoke_presented(&token.secret).await.unwrap(),
            "key" => {
                _ = world
                    .admin()
                    .rotate_signing_key(Rotation { revoke: true, ..Rotation::default() })
                    .await
                    .unwrap()
            }
            _ => {
                for _ in 0..3 {
                    world.ask_in(&root, secret()).await;
                }
            }
        }
        assert!(!world.is_active(&token).await, "{ending}");
    }
}

#[tokio::test]
async fn an_inventory_lists_tasks_and_their_tokens_and_a_kill_ends_them_for_good() {
    let world = World::jit("").await;
    let task = world.task().await;
    let (token, waiting) =
        (world.jit_token(&task, file("read")).await, world.ask_in(&task, file("delete")).await);
    let held = async || {
        let items = world.admin().inventory("bot").await.unwrap().items.into_iter();
        items.map(|item| (format!("{} {}", item.source, item.kind), item.status)).collect::<Vec<_>>()
    };
    let expected = [
        ("tasks approval", ItemStatus::Pending),
        ("tasks jit_token", ItemStatus::Active),
        ("tasks task", ItemStatus::Active),
    ];
    assert_eq!(held().await, expected.map(|(what, status)| (what.to_owned(), status)));

    world.admin().kill_all("drill").await.unwrap();
    assert!(!world.is_active(&token).await);
    world.admin().restore_all("drill").await.unwrap();
    assert!(world.is_active(&token).await);

    world.admin().kill("bot", "test").await.unwrap();
    assert_eq!(code(world.bot().open_task(TaskRequest::default()).await), Code::AgentDisabled);
    world.admin().restore("bot", "test").await.unwrap();
    assert_eq!((held().await, world.is_active(&token).await), (Vec::new(), false));
    assert_eq!(world.bot().task(&task).await.unwrap().status, TaskStatus::Revoked);
    assert_eq!(world.jit_status(&waiting).await, JitStatus::Expired);
}

#[tokio::test]
async fn under_a_delegated_token_the_users_own_grants_count_within_its_scope() {
    let world = World::jit("").await;
    let (bot, marias_key) = world.lent_by("user:maria", &["file_access.*"]).await;
    assert_eq!(code(bot.open_task(for_user("omar")).await), Code::Forbidden);
    let task = open(&bot, for_user("maria@example.com")).await;
    let read = bot.request_permission(asking(&task, file("read"))).await.unwrap();
    assert_eq!((read.status, read.needs_consent), (JitStatus::Approved, false));
    // The agent has this capability, and Maria has no such permission.
    assert_eq!(
        bot.request_permission(asking(&task, file("write"))).await.unwrap().status,
        JitStatus::Pending
    );
    assert_eq!(code(world.bot().request_permission(asking(&task, file("write"))).await), Code::Forbidden);
    assert_eq!(code(world.bot().permission_token(&read.request_id).await), Code::Forbidden);

    let token = bot.permission_token(&read.request_id).await.unwrap();
    assert_eq!((&token.claims.more["on_behalf_of"], world.is_active(&token).await), (&json!("maria"), true));
    world.admin().revoke_token(&marias_key).await.unwrap();
    assert!(!world.is_active(&token).await);

    let (narrow, _) = world.lent_by("user:maria", &["file_access.list"]).await;
    let task = open(&narrow, TaskRequest::default()).await;
    assert_eq!(
        narrow.request_permission(asking(&task, file("read"))).await.unwrap().status,
        JitStatus::Pending
    );
}
