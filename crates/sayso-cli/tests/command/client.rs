//! `sayso-client`, against the real server.

use std::fmt::Debug;
use std::time::Duration;

use sayso::policy::{Outcome, Request, Subject};
use sayso::{ActionRequest, Check, Code, ListOptions, Report, Status, Terms, TokenRequest};
use sayso_client::{AuditQuery, Client, Error, Voted};
use serde_json::json;

use crate::shop::POLICY;
use crate::support::{Server, list};

/// The tests' blocking HTTP cannot be made or dropped inside a runtime, so the server stays outside.
fn run(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test);
}

fn connect(server: &Server, subject: &str) -> Client {
    Client::new(&server.url, server.caller(subject).token()).unwrap()
}

#[track_caller]
fn code(result: sayso_client::Result<impl Debug>) -> Code {
    match result {
        Err(Error::Refused { code: Some(code), .. }) => code,
        other => panic!("not a refusal: {other:?}"),
    }
}

#[test]
fn a_refusal_by_a_limit_tells_what_is_left() {
    let limit = "limits: [{name: daily, window: 24h, spend: {amountMinor: 100, currency: USD}}]";
    let server = Server::start(&format!("{POLICY}{limit}"));
    let bot = connect(&server, "agent:bot");
    run(async {
        let pay = ActionRequest::new("pay", "customer", "c1").spend(70, "USD");
        bot.start(&pay, "billing").await.unwrap();
        let refused = bot.start(&pay, "billing").await;
        assert!(matches!(refused, Err(Error::Refused { headroom: Some(left), .. }) if left.remaining == 30));
    });
}

#[test]
fn the_action_cycle() {
    let server = Server::start(POLICY);
    let [bot, maria, noor] =
        ["agent:bot", "user:maria", "user:noor"].map(|subject| connect(&server, subject));
    run(async {
        let close =
            ActionRequest::new("close", "customer", "c/1").input(json!({"why": "asked"})).spend(5, "USD");
        assert!(!bot.simulate(&close).await.unwrap().would_execute);
        let asked = bot.request(&close).await.unwrap();
        let (id, terms, all) = (asked.id(), Terms::default(), ListOptions::default());
        assert_eq!(bot.wait(id, Duration::from_millis(20)).await.unwrap().status, Status::Pending);
        assert_eq!(maria.approvals(&all).await.unwrap().data[0].state.action, asked.action);
        assert!(matches!(maria.approve(id, &terms).await.unwrap(), Voted::Pending(_)));
        assert!(matches!(noor.approve(id, &terms).await.unwrap(), Voted::Approved(_)));
        let lease = bot.lease(id).await.unwrap().lease_id;
        assert_eq!(bot.consume(&lease, "billing").await.unwrap(), asked.action);
        assert_eq!(code(bot.consume(&lease, "billing").await), Code::LeaseConsumed);
        let receipt = bot.complete(&lease, &Report::succeeded(&"done").cost(9, "USD")).await.unwrap();
        assert!(receipt.overrun && bot.inspect(id).await.unwrap().receipt == Some(receipt));

        let read = ActionRequest::new("read", "customer", "c1").idempotency_key("once");
        let lease = bot.start(&read, "crm").await.unwrap().lease.unwrap();
        let failed = bot.complete(&lease.lease_id, &Report::failed("offline")).await.unwrap();
        let repeat = bot.start(&read, "crm").await;
        assert!(
            matches!(repeat, Err(Error::Refused { status: 409, receipt: Some(told), .. }) if *told == failed)
        );

        let again = bot.request(&close).await.unwrap();
        assert_eq!(maria.reject(again.id(), "no").await.unwrap().rejected_by, "maria");
        assert_eq!(bot.actions(&all).await.unwrap().data.len(), 3);
        for odd in ["", ".", "..", "a/b", "?wait=1", "#", "%2e%2e", &format!("{id}\n")] {
            assert_eq!(code(bot.inspect(odd).await), Code::UnknownAction, "{odd}");
            assert_eq!(code(bot.lease(odd).await), Code::UnknownAction, "{odd}");
        }
    });
}

#[test]
fn decisions_and_administration_over_https() {
    let server = Server::start_https(POLICY);
    let (authority, token) = (server.home.read("cert.pem"), server.admin_token.clone().unwrap());
    let connect = |token: &str| Client::trusting(&server.url, token, authority.as_bytes()).unwrap();
    run(async {
        let (admin, small) = (connect(&token), json!({"amount": 1}));
        let asks = |action| Request::new(Subject::Agent("bot"), action, "customer", "c1");
        assert_eq!(admin.evaluate(&asks("refund").input(&small)).await.unwrap().outcome, Outcome::Allow);
        assert_eq!(admin.evaluate(&asks("refund")).await.unwrap().outcome, Outcome::Ask);
        assert_eq!(admin.evaluate(&asks("delete")).await.unwrap().message.unwrap(), "Nothing is deleted.");
        let check = json!({"subject": "user:omar", "action": "read", "resource": "doc:a"});
        let check: Check = serde_json::from_value(check).unwrap();
        assert_eq!(admin.explain(&check).await.unwrap().decision, Outcome::Deny);

        let mut document = admin.export().await.unwrap();
        document.policies.pop().unwrap();
        let document = document.into();
        assert_eq!(admin.preview(&document).await.unwrap().removed.count, 1);
        let applied = admin.apply(&document).await.unwrap();
        let changes = serde_json::from_value(json!({"write": ["doc:a#read@user:omar"]})).unwrap();
        assert_eq!(
            (applied.removed.count, admin.change_tuples(&changes).await.unwrap()),
            (1, applied.revision + 1)
        );
        assert_eq!(admin.explain(&check).await.unwrap().decision, Outcome::Allow);

        let made = admin.create_token(&TokenRequest::new(Subject::Agent("bot")).unwrap()).await.unwrap();
        assert_eq!(connect(&made.secret).whoami().await.unwrap().subject, "agent:bot");
        assert!(admin.tokens().await.unwrap().contains(&made.info));
        admin.revoke_token(&made.info.id).await.unwrap();
        assert_eq!(code(connect(&made.secret).whoami().await), Code::InvalidToken);
        let beta = connect(&admin.create_organization("beta").await.unwrap().secret);
        assert_eq!(
            (beta.whoami().await.unwrap().org, admin.organizations().await.unwrap().len()),
            ("beta".into(), 2)
        );
        let revocations = AuditQuery { action: Some("token.revoked".into()), ..AuditQuery::default() };
        assert_eq!(list(&admin.audit(&revocations).await.unwrap()["data"]).len(), 1);

        let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem();
        let doubting = Client::trusting(&server.url, &token, stranger.as_bytes()).unwrap();
        assert!(matches!(doubting.whoami().await, Err(Error::Unanswered { .. })));
        assert!(!format!("{admin:?} {made:?}").contains(&token));
    });
}

#[test]
fn settings_that_cannot_work_are_refused_at_once() {
    for url in ["127.0.0.1:1", "ftp://127.0.0.1:1", "http://me@127.0.0.1:1", "http://127.0.0.1:1/?org=beta"] {
        assert!(matches!(Client::new(url, "token"), Err(Error::Settings(_))), "{url}");
    }
    assert!(Client::new("http://sayso.invalid", "token").unwrap_err().to_string().contains("in the clear"));
    assert!(matches!(Client::new("http://127.0.0.1:1", "a\nb"), Err(Error::Settings(_))));
    assert!(matches!(Client::trusting("https://127.0.0.1:1", "token", b"none"), Err(Error::Settings(_))));
}
