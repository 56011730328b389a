//! PostgreSQL indexes only short keys and stores no NUL. Callers must not be able to tell.

use sayso::file::PolicyFile;
use sayso::policy::{Request, Subject};
use sayso::{ActionRequest, AuditFilter, Code, ListOptions, Report, Sayso, TupleChanges, limits};
use serde_json::json;

use super::fixture::Fixture;
use super::nodes::{read, set_up, write};
use crate::support::changes;

/// Text that does not compress, as an index would otherwise do to it.
fn noise(bytes: usize) -> String {
    std::iter::repeat_with(|| uuid::Uuid::new_v4().simple().to_string().into_bytes())
        .flatten()
        .take(bytes)
        .map(char::from)
        .collect()
}

async fn both() -> [Sayso; 2] {
    let (sqlite, [postgres]) = (Sayso::builder().build().await.unwrap(), Fixture::new().await.nodes().await);
    set_up(&sqlite).await;
    [sqlite, postgres]
}

/// How each call that takes text ends, given this text.
async fn outcomes(node: &Sayso, text: &str) -> Vec<(&'static str, Option<Code>)> {
    let (admin, bot, mut all) = (node.admin(), node.agent("bot"), Vec::new());
    macro_rules! note {
        ($call:expr) => {
            all.push((stringify!($call), $call.await.err().map(|error| error.code())))
        };
    }
    note!(node.agent(text).request(read()));
    note!(bot.request(ActionRequest::new(text, "customer", "c1")));
    note!(bot.request(ActionRequest::new("read", text, text)));
    note!(bot.request(read().effect(text)));
    note!(bot.request(read().idempotency_key(text).input(json!({text: text}))));
    note!(bot.start(read(), text));
    note!(bot.inspect(text));
    note!(bot.consume(text, "worker"));
    let lease = bot.start(read(), "worker").await.unwrap().lease.unwrap();
    note!(bot.complete(&lease.lease_id, Report::failed(text)));
    write(node, "group:finance#member@user:maria").await;
    let pending = bot.request(ActionRequest::new("refund", "customer", "c1")).await.unwrap();
    note!(node.user("maria").reject(pending.id(), text));
    note!(admin.is_allowed(&Request::new(Subject::User(text), text, text, text)));
    note!(admin.actions(&ListOptions { agent: Some(text.into()), ..Default::default() }));
    note!(admin.actions(&ListOptions { after: Some(text.into()), ..Default::default() }));
    note!(admin.approvals(&ListOptions { agent: Some(text.into()), ..Default::default() }));
    note!(admin.audit(&AuditFilter { actor_id: Some(text.into()), ..Default::default() }, 0, 10));
    note!(admin.revoke_token(text));
    note!(admin.create_organization(text));
    if let Ok(tuple) = format!("group:{text}#member@user:{text}").parse() {
        let tuples = vec![tuple];
        note!(admin.change_tuples(TupleChanges { write: tuples.clone(), delete: Vec::new() }));
        note!(admin.change_tuples(TupleChanges { write: Vec::new(), delete: tuples }));
    }
    let model = "model\n  schema 1.1\ntype user\ntype doc\n  relations\n    define reader: [user with c]\n";
    let files = [
        ("condition", json!({"model": format!("{model}condition c(x: string) {{\n  x == '{text}'\n}}\n")})),
        ("user", json!({"users": [{"id": text}]})),
        ("role", json!({"roles": {text: []}})),
        ("policy", json!({"policies": [{"name": text, "effect": "deny", "action": "x"}]})),
        ("message", json!({"policies": [{"name": "p", "effect": "deny", "action": "x", "message": text}]})),
        ("resource", json!({"resources": [{"type": "customer", "id": text}]})),
        ("model", json!({"model": format!("model\n  schema 1.1\n# {text}\ntype user\n")})),
    ];
    // One with no tuples, which a new model would strand.
    let admin =
        node.authenticate(&admin.create_organization(&noise(16)).await.unwrap().secret).await.unwrap();
    for (place, file) in files {
        match PolicyFile::parse("sayso.yaml", &file.to_string()) {
            Ok(file) => all.push((place, admin.apply(file.document).await.err().map(|error| error.code()))),
            Err(error) => assert_ne!(text, "plain", "{error}"),
        }
    }
    all
}

async fn differences(texts: &[&str]) -> Vec<String> {
    let ([sqlite, postgres], mut found) = (both().await, Vec::new());
    for text in texts {
        let pairs = outcomes(&sqlite, text).await.into_iter().zip(outcomes(&postgres, text).await);
        found.extend(pairs.filter(|(one, other)| one != other).map(|pair| format!("{pair:?}")));
    }
    found
}

#[tokio::test]
async fn odd_and_long_text_is_taken_as_on_sqlite() {
    let (longest, longer) = (noise(limits::ID_BYTES), noise(9000));
    let texts =
        ["plain", "", "NULL", "'\"\\%_{schema},$1", "é\u{301}𝄞\u{ffff}", "a b\n\u{1}", &longest, &longer];
    assert_eq!(differences(&texts).await, [""; 0]);
}

#[tokio::test]
async fn a_nul_is_taken_as_on_sqlite() {
    assert_eq!(differences(&["a\0b"]).await, [""; 0]);
}

#[tokio::test]
async fn the_longest_tuple_is_stored_and_a_longer_one_refused() {
    let object = noise(limits::ID_BYTES);
    let tuple = |id: &str| format!("group:{object}#member@user:{id}");
    let room = limits::FACT_KEY_BYTES - "tuple ".len() - tuple("").len();
    for node in both().await {
        write(&node, &tuple(&noise(room))).await;
        let refused = node.admin().change_tuples(changes(&[&tuple(&noise(room + 1))], &[])).await;
        assert_eq!(refused.unwrap_err().code(), Code::InvalidRequest);
    }
}
