//! Data that earlier versions stored opens whole, and its promises still hold.
//!
//! Each folder of `tests/formats` was written by the version with that format, and never changes once
//! that is released. `SAYSO_WRITE_FORMAT=N scripts/test formats` writes folder N. Its keys open nothing else.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sayso::oauth::Wanted;
use sayso::policy::Subject;
use sayso::store::postgres::deadpool_postgres::tokio_postgres::{self, NoTls};
use sayso::store::{Postgres, Sqlite, Store};
use sayso::{
    ActionRequest, AuditFilter, Bounds, Code, GrantRequest, JitRequest, Kind, Level, ListOptions, Money,
    PushPurpose, Report, Sayso, Status, TaskRequest, TokenRequest,
};
use serde_json::{Value, json};

use crate::support::{DAY, START, changes, code, document};

const RULES: &str = r#"
model: |
  model
    schema 1.1
  type group
    relations
      define member: [user, agent]
  type customer
    relations
      define refund: [user, group#member]
agents: [{id: bot, capabilities: [delegate.on_behalf, file.read]}, {id: rogue}]
users: [{id: maria, email: maria@example.com, roles: [editor], attributes: {team: café}}]
roles: {editor: [document.*]}
resources: [{type: customer, id: c1, attributes: {tier: 2}}]
tuples: ["customer:c1#refund@group:support#member", "customer:c1#refund@user:maria", "mcp_server:pay#invoke@agent:bot"]
policies:
  - {name: large, effect: require_approval, action: refund, when: input.amount > 5000, approvers: "user:maria"}
  - {name: tools, effect: require_approval, resource_type: mcp_tool}
limits: [{name: daily, action: refund, window: 24h, spend: {amountMinor: 10000, currency: USD}}]
servers: {pay: {hold: 30s, tools: {look: {effects: [read]}}}}
"#;

fn refund(key: &str, amount: u64) -> ActionRequest {
    let request = ActionRequest::new("refund", "customer", "c1").effect("transfer").spend(amount, "USD");
    request.input(json!({"amount": amount})).idempotency_key(key)
}

fn look() -> ActionRequest {
    ActionRequest::new("invoke", "mcp_tool", "pay/look")
}

async fn open(store: impl Store) -> Sayso {
    Sayso::builder().store(store).clock(|| START).build().await.unwrap()
}

/// Stores one of everything. Gives what the test will need of that.
async fn fill(sayso: Sayso) -> Value {
    let (admin, bot, maria) = (sayso.admin(), sayso.agent("bot"), sayso.user("maria"));
    admin.apply(document(RULES)).await.unwrap();
    admin.change_tuples(changes(&["group:support#member@agent:bot"], &[])).await.unwrap();
    let token = async || admin.create_token(TokenRequest::new(Subject::Agent("bot")).unwrap()).await.unwrap();
    let (key, revoked) = (token().await, token().await);
    admin.revoke_token(&revoked.info.id).await.unwrap();
    let access =
        sayso.client("bot", &key.secret).await.unwrap().access_token(&Wanted::default()).await.unwrap();
    let session = sayso.use_link(&maria.console_link(None).await.unwrap().secret).await.unwrap();
    admin.kill("rogue", "It looped").await.unwrap();

    let bounds = Bounds {
        scopes: vec!["refund".into()],
        effects: vec!["transfer".into()],
        resource_types: vec!["customer".into()],
        spend_limit: Some(Money::new(5000, "USD")),
        expires_at: START + DAY,
        ..Bounds::default()
    };
    let grant = GrantRequest { subject_agent_id: "bot".into(), bounds, ..GrantRequest::default() };
    let grant = maria.delegate(grant).await.unwrap().delegation_id;
    let paid = bot.start(refund("paid", 4000).under(&grant), "billing").await.unwrap().lease.unwrap();
    bot.complete(&paid.lease_id, Report::succeeded(&"paid")).await.unwrap();
    maria.approve(bot.request(refund("approved", 6000)).await.unwrap().id()).await.unwrap();
    maria.reject(bot.request(refund("rejected", 7000)).await.unwrap().id(), "No").await.unwrap();
    let waiting = bot.call(look(), "gateway").await.unwrap();
    for description in ["Looks", "Looks, and more"] {
        bot.show_tools("pay", vec![json!({"name": "look", "description": description})], None).await.unwrap();
    }
    let task_id = bot.open_task(TaskRequest::default()).await.unwrap().task_id;
    let authorization_details = json!({"type": "file", "actions": ["read"], "identifier": "a"});
    bot.request_permission(JitRequest {
        task_id,
        authorization_details,
        justification: None,
        requested_ttl: None,
    })
    .await
    .unwrap();
    let (task_id, reason) = ("payroll".into(), "Wire it".into());
    bot.ask_user(PushPurpose { task_id, reason, impact: Level::High, on_behalf_of: "maria".into() }, None)
        .await
        .unwrap();

    let kept = json!({
        "key": key.secret, "revoked": revoked.secret, "access": access.secret, "session": session.secret,
        "grant": grant, "waiting": waiting.id(), "seen": read_all(&sayso).await,
    });
    sayso.close().await.unwrap();
    kept
}

async fn read_all(sayso: &Sayso) -> Value {
    let (admin, mut records) = (sayso.admin(), Vec::new());
    for kind in [Kind::Action, Kind::Task, Kind::Jit, Kind::Push] {
        records.push(
            admin.actions(&ListOptions { kind: Some(kind), ..ListOptions::default() }).await.unwrap().data,
        );
    }
    json!({
        "rules": admin.export().await.unwrap(),
        "agents": admin.agents().unwrap(),
        "tokens": admin.tokens().unwrap(),
        "grants": admin.delegations(None).await.unwrap(),
        "tools": admin.tools(None).unwrap(),
        "records": records,
        "audit": admin.audit(&AuditFilter::default(), 0, 100).await.unwrap().entries,
    })
}

/// A later version may tell more of a record, and no less.
#[track_caller]
fn assert_within(then: &Value, now: &Value, path: &str) {
    match (then, now) {
        (Value::Object(then), _) => {
            then.iter().for_each(|(key, value)| assert_within(value, &now[key], &format!("{path}.{key}")))
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).for_each(|(then, now)| assert_within(then, now, path));
        }
        _ => assert_eq!(then, now, "{path}"),
    }
}

async fn check(sayso: Sayso, kept: &Path) {
    let kept: Value = serde_json::from_slice(&fs::read(kept).unwrap()).unwrap();
    let text = |key: &str| kept[key].as_str().unwrap();
    assert_within(&kept["seen"], &read_all(&sayso).await, "");
    assert_eq!(code(sayso.authenticate(text("revoked")).await), Code::InvalidToken);
    assert_eq!(sayso.authenticate(text("access")).await.unwrap().subject(), Subject::Agent("bot"));
    assert_eq!(sayso.resume(text("session")).unwrap().subject(), Subject::User("maria"));
    assert_eq!(code(sayso.agent("rogue").request(look()).await), Code::AgentDisabled);

    let bot = sayso.authenticate(text("key")).await.unwrap();
    let start = async |request| bot.start(request, "billing").await;
    assert_eq!(code(start(refund("paid", 4000).under(text("grant"))).await), Code::AlreadyExecuted);
    assert_eq!(code(start(refund("more", 1001).under(text("grant"))).await), Code::SpendExceeded);
    assert_eq!(start(refund("rejected", 7000)).await.unwrap().status, Status::Rejected);
    assert!(start(refund("approved", 6000)).await.unwrap().lease.is_some());
    assert_eq!(code(start(refund("over", 1)).await), Code::LimitExceeded);
    assert_eq!(bot.call(look(), "gateway").await.unwrap().id(), text("waiting"));
    assert!(sayso.admin().verify_audit(&[]).await.unwrap().broken.is_none());
    sayso.close().await.unwrap();
}

/// The folder of each format, and whether this run is to write it.
fn formats() -> Vec<(PathBuf, bool)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let new = std::env::var_os("SAYSO_WRITE_FORMAT").map(|number| root.join(number));
    new.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    let all: Vec<_> = fs::read_dir(root).unwrap().map(|folder| folder.unwrap().path()).collect();
    assert!(!all.is_empty());
    all.into_iter().map(|folder| (folder.clone(), Some(folder) == new)).collect()
}

#[tokio::test]
async fn a_data_folder_of_each_format_opens_whole() {
    for (folder, is_new) in formats() {
        let (saved, kept) = (folder.join("sayso.db"), folder.join("sqlite.json"));
        if is_new {
            let data = tempfile::tempdir().unwrap();
            fs::write(&kept, fill(open(Sqlite::open(data.path()).unwrap()).await).await.to_string()).unwrap();
            fs::copy(data.path().join("sayso.db"), &saved).unwrap();
        }
        let data = tempfile::tempdir().unwrap();
        fs::copy(saved, data.path().join("sayso.db")).unwrap();
        check(open(Sqlite::open(data.path()).unwrap()).await, &kept).await;
    }
}

#[tokio::test]
async fn a_postgres_dump_of_each_format_opens_whole() {
    const SCHEMA: &str = "kept_format";
    let url = std::env::var("SAYSO_TEST_DATABASE_URL").expect("run this through scripts/test");
    let store = async || Postgres::connect(&url, SCHEMA.parse().unwrap()).await.unwrap();
    let (database, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    tokio::spawn(connection);
    let drop_schema = format!("DROP SCHEMA IF EXISTS {SCHEMA} CASCADE;");
    for (folder, is_new) in formats() {
        let (saved, kept) = (folder.join("postgres.sql"), folder.join("postgres.json"));
        if is_new {
            database.batch_execute(&drop_schema).await.unwrap();
            fs::write(&kept, fill(open(store().await).await).await.to_string()).unwrap();
            let dump = Command::new("pg_dump")
                .args(["--inserts", "--no-owner", "--schema", SCHEMA, &url])
                .output()
                .unwrap();
            assert!(dump.status.success());
            // Less the commands that only psql knows.
            let sql = String::from_utf8(dump.stdout).unwrap();
            fs::write(
                &saved,
                sql.split_inclusive('\n').filter(|line| !line.starts_with('\\')).collect::<String>(),
            )
            .unwrap();
        }
        database.batch_execute(&(drop_schema.clone() + &fs::read_to_string(saved).unwrap())).await.unwrap();
        check(open(store().await).await, &kept).await;
    }
}
