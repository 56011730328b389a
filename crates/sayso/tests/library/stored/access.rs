//! Who may read and do what.

use sayso::policy::{Page, Request, Subject};
use sayso::{AuditFilter, Caller, Check, Code, Evaluation, ListOptions, Report, Status, TokenRequest};

use super::world::{RULES, World, allows, delete, large, small};
use crate::support::{changes, code, document};

#[tokio::test]
async fn an_action_is_read_by_its_actor_its_approvers_and_admins() {
    let world = World::new().await;
    let (asked, unasked) = (world.requested(large()).await, world.requested(small()).await);
    for caller in [world.bot(), world.user("maria"), world.admin()] {
        assert_eq!(caller.inspect(&asked).await.unwrap().status, Status::Pending);
    }
    for caller in [world.agent("other"), world.agent("runner"), world.user("bot"), world.user("rita")] {
        assert_eq!(code(caller.inspect(&asked).await), Code::UnknownAction, "{caller:?}");
    }
    for caller in [world.user("maria"), world.user("rita")] {
        assert_eq!(code(caller.inspect(&unasked).await), Code::UnknownAction, "{caller:?}");
    }
}

#[tokio::test]
async fn a_lease_id_is_not_enough_to_execute() {
    let world = World::new().await;
    let (id, runner) = (world.approved().await, world.agent("runner"));
    let lease = runner.lease(&id).await.unwrap().lease_id;
    for caller in [world.agent("other"), world.user("bot"), world.user("maria"), world.admin()] {
        let errors = [
            caller.lease(&id).await.unwrap_err(),
            caller.consume(&lease, "worker").await.unwrap_err(),
            caller.complete(&lease, Report::failed("no")).await.unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.code() == Code::Forbidden && error.state().is_none()));
    }
    assert_eq!(runner.consume(&lease, "worker").await.unwrap().actor.agent_id, "bot");
    runner.complete(&lease, Report::succeeded(&1)).await.unwrap();
}

#[tokio::test]
async fn a_refusal_shows_an_executor_no_action_that_was_not_let_run() {
    let world = World::new().await;
    let runner = world.agent("runner");
    for request in [delete(), large()] {
        let error = runner.lease(&world.requested(request).await).await.unwrap_err();
        assert_eq!((error.code(), error.state()), (Code::Denied, None));
    }
    let (ran, _) = world.running(small()).await;
    assert_eq!(runner.lease(&ran).await.unwrap_err().state().unwrap().status, Status::Running);
}

#[tokio::test]
async fn users_request_no_actions() {
    assert_eq!(code(World::new().await.admin().request(small()).await), Code::Forbidden);
}

/// The outcome of each operation that is for admins.
async fn administer(caller: &Caller) -> Vec<Option<Code>> {
    let check = Check {
        subject: "agent:bot".into(),
        action: "read".into(),
        resource: "customer:c1".into(),
        ..Check::default()
    };
    let token = caller.create_token(TokenRequest::new(Subject::User("admin")).unwrap()).await;
    let id = token.as_ref().map_or("tok_0".into(), |token| token.info.id.clone());
    let errors = [
        token.err(),
        caller.revoke_token(&id).await.err(),
        caller.tokens().err(),
        caller.change_tuples(changes(&["doc:1#read@user:sam"], &[])).await.err(),
        caller.preview(document(RULES)).await.err(),
        caller.export().await.err(),
        caller.create_organization("globex").await.err(),
        caller.organizations().err(),
        caller.audit(&AuditFilter::default(), 0, 1).await.err(),
        caller.actions(&ListOptions { agent: Some("other".into()), ..ListOptions::default() }).await.err(),
        caller.inquire(Vec::new(), move |inquiry| inquiry.explain(&check)).await.err(),
        caller.apply(document(RULES)).await.err(),
    ];
    errors.into_iter().map(|error| error.map(|error| error.code())).collect()
}

#[tokio::test]
async fn only_admins_administer() {
    let world = World::new().await;
    world.write(&["permission:**#grantee@user:maria", "permission:**#grantee@agent:bot"]).await;
    for caller in [
        world.bot(),
        world.agent("admin"),
        world.user("maria"),
        world.bearer("user:maria", &["admin"]).await,
        world.bearer("user:admin", &["actions.*", "authz.check"]).await,
    ] {
        assert_eq!(administer(&caller).await, [Some(Code::Forbidden); 12], "{caller:?}");
    }
    world.apply(&RULES.replace("{id: sam}", "{id: sam, admin: true}")).await;
    let sam = world.bearer("user:sam", &[]).await;
    assert_eq!(administer(&sam).await, [None; 12]);
    assert_eq!(code(sam.tokens()), Code::Forbidden, "the last apply took the right away");
}

#[tokio::test]
async fn being_an_admin_grants_nothing_in_a_decision() {
    assert!(!World::new().await.allows("user:admin read customer:c1").await);
}

#[tokio::test]
async fn a_scope_narrows_a_token() {
    let world = World::new().await;
    let requests = world.bearer("agent:bot", &["actions.request"]).await;
    let executes = world.bearer("agent:bot", &["actions.execute"]).await;
    let checks = world.bearer("agent:bot", &["authz.check"]).await;
    let id = &requests.request(large()).await.unwrap().action.action_id;
    assert_eq!(code(executes.request(small()).await), Code::Forbidden);
    assert_eq!(code(executes.simulate(small()).await), Code::Forbidden);
    assert_eq!(code(requests.start(small(), "worker").await), Code::Forbidden);
    assert_eq!(code(executes.start(small(), "worker").await), Code::Forbidden);
    assert_eq!(code(checks.inspect(id).await), Code::Forbidden);
    assert!(allows(&checks, "agent:other read customer:c1").await.unwrap());

    let reads = world.bearer("user:maria", &["actions.read"]).await;
    assert_eq!(reads.inspect(id).await.unwrap().status, Status::Pending);
    assert_eq!(code(reads.approve(id).await), Code::Forbidden);
    assert_eq!(code(reads.reject(id, "no").await), Code::Forbidden);
    assert_eq!(code(world.bearer("user:sam", &["actions.approve"]).await.approve(id).await), Code::Forbidden);
    world.bearer("user:maria", &["actions.approve"]).await.approve(id).await.unwrap();

    assert_eq!(code(requests.lease(id).await), Code::Forbidden);
    let lease = executes.lease(id).await.unwrap().lease_id;
    assert_eq!(code(requests.consume(&lease, "worker").await), Code::Forbidden);
    executes.consume(&lease, "worker").await.unwrap();
}

#[tokio::test]
async fn policy_names_go_to_admins_and_messages_to_everyone() {
    let world = World::new().await;
    let (denied, pending) = (world.requested(delete()).await, world.requested(large()).await);
    let told = async |caller: &Caller| {
        let request = Request::new(Subject::Agent("bot"), "delete", "customer", "c1");
        let mut evaluator = caller.evaluator().await.unwrap();
        let Evaluation::Refused(refusal) = evaluator.evaluate(&request).unwrap() else { panic!("allowed") };
        assert_eq!(refusal.message, Some("Nothing is deleted."));
        let all = ListOptions::default();
        format!(
            "{refusal:?} {:?}",
            (
                (caller.inspect(&denied).await, caller.inspect(&pending).await, caller.lease(&denied).await),
                (caller.actions(&all).await, caller.approvals(&all).await, caller.simulate(large()).await),
            )
        )
    };
    for caller in [world.bot(), world.user("maria"), world.bearer("user:admin", &["actions.approve"]).await] {
        let text = told(&caller).await;
        assert!(text.contains("Finance must agree."), "{text}");
        assert!(!text.contains("no-deletes") && !text.contains("large-refunds"), "{text}");
    }
    let text = told(&world.admin()).await;
    assert!(text.contains("no-deletes") && text.contains("large-refunds"), "{text}");
}

#[tokio::test]
async fn a_suspended_agent_runs_nothing_and_still_reports() {
    let world = World::deciding(sayso::dangerously_allow_all).await;
    let bot = world.bearer("agent:bot", &[]).await;
    let ((_, running), lease) =
        (world.running(small()).await, world.leased(&world.requested(small()).await).await);
    world.apply(&RULES.replace("{id: bot}", "{id: bot, status: suspended}")).await;

    let state = bot.start(small(), "worker").await.unwrap();
    assert_eq!((state.decision.reason(), &state.lease), (Some("agent_disabled"), &None));
    assert!(!bot.simulate(small()).await.unwrap().would_execute);
    assert_eq!(code(bot.consume(&lease, "worker").await), Code::Denied);
    assert_eq!(code(world.agent("runner").consume(&lease, "worker").await), Code::Denied);
    assert_eq!(code(allows(&bot, "agent:other read customer:c1").await), Code::AgentDisabled);
    bot.complete(&running, Report::succeeded(&1)).await.unwrap();
}

#[tokio::test]
async fn searching_about_others_takes_the_check_privilege() {
    let world = World::new().await;
    world.write(&["doc:1#read@user:sam"]).await;
    let search = async |caller: Caller, contextual: &[&str]| {
        let found = caller.inquire(changes(contextual, &[]).write, |inquiry| {
            inquiry.search_resources(&Request::new(Subject::User("sam"), "read", "doc", ""), Page::ALL)
        });
        found.await.map(|page| page.items)
    };
    assert_eq!(search(world.user("sam"), &[]).await.unwrap(), ["1"]);
    assert_eq!(code(search(world.user("sam"), &["doc:2#read@user:sam"]).await), Code::Forbidden);
    assert_eq!(code(search(world.agent("sam"), &[]).await), Code::Forbidden);
    assert_eq!(code(search(world.bot(), &[]).await), Code::Forbidden);
    world.write(&["permission:authz.check#grantee@agent:bot"]).await;
    assert_eq!(search(world.bot(), &["doc:2#read@user:sam"]).await.unwrap(), ["1", "2"]);
    assert!(!world.allows("user:sam read doc:2").await);
}
