//! Delegated access tokens, which act under the rules of grants.

use sayso::oauth::Wanted;
use sayso::policy::Subject;
use sayso::{Code, Status};

use super::oauth::{MCP, OFFICE, bound, order, scoped};
use super::shop::{ASK_MARIA, bounds, issue, root};
use super::world::World;
use crate::support::{MINUTE, code};

impl World {
    /// Ann's key, her token for the lead, and that passed on to the helper.
    async fn passed_on(&self) -> [String; 3] {
        let ann = self.token("user:ann", &["order.*", "vault.open"]).await.secret;
        let lead = self.trade(&ann, Some(&self.access("lead", &[]).await), Wanted::default()).await.unwrap();
        assert_eq!(lead.claims.scope, "order.*");
        let helper = self
            .trade(&lead.secret, Some(&self.access("helper", &[]).await), Wanted::default())
            .await
            .unwrap();
        assert_eq!(helper.claims.scope, "order.view order.buy");
        [ann, lead.secret, helper.secret]
    }
}

#[tokio::test]
async fn it_acts_on_the_users_authority_within_its_scope_and_spends_nothing() {
    let world = World::office("").await;
    let [_, _, token] = world.passed_on().await;
    let helper = world.holder(&token).await;
    assert_eq!(helper.chain(), [Subject::User("ann"), Subject::Agent("lead"), Subject::Agent("helper")]);
    let done = helper.start(order("view"), "worker").await.unwrap();
    assert!(done.lease.is_some());
    assert_eq!(world.user("ann").inspect(done.id()).await.unwrap().action.actor.user_id.unwrap(), "ann");
    assert_eq!(world.agent("helper").request(order("view")).await.unwrap().status, Status::Denied);

    assert_eq!(code(helper.request(order("delete")).await), Code::Forbidden);
    assert_eq!(code(helper.request(order("buy").spend(1, "USD")).await), Code::SpendExceeded);
    let grant = issue(world.user("maria"), root("helper", bounds(100))).await;
    assert_eq!(code(helper.request(order("view").under(&grant)).await), Code::DelegationMismatch);
    assert_eq!(code(helper.delegate(root("bot", bounds(100))).await), Code::Forbidden);
    let for_maria = world.agent("helper").request(order("view").under(&grant)).await.unwrap();
    assert_eq!(code(helper.inspect(for_maria.id()).await), Code::Forbidden);
    world.bot().start(order("view"), "worker").await.unwrap();
    assert_eq!(world.admin().kill("lead", "a drill").await.unwrap().running, [done.id()]);
}

#[tokio::test]
async fn what_ends_a_chain_stops_an_action_that_was_already_leased() {
    let deny = "policies: [{name: no, effect: deny, when: \"agent.id == 'lead'\"}]";
    for (event, expected) in [
        ("revoke the user's key", Code::DelegationInactive),
        ("revoke the first token", Code::DelegationInactive),
        ("revoke the signing key", Code::DelegationInactive),
        ("suspend and restore", Code::DelegationInactive),
        ("kill", Code::AgentDisabled),
        ("take the right to act for users", Code::DelegationInactive),
        ("take the capability", Code::OutsideDelegation),
        ("take the user's permission", Code::Denied),
        ("deny", Code::Denied),
    ] {
        let world = World::office("").await;
        let [ann, lead, token] = world.passed_on().await;
        let helper = world.holder(&token).await;
        let lease = helper.lease(helper.request(order("view")).await.unwrap().id()).await.unwrap();
        let edit = async |from, to| drop(world.apply(&OFFICE.replacen(from, to, 1)).await);
        match event {
            "revoke the user's key" => world.user("ann").revoke_presented(&ann).await.unwrap(),
            "revoke the first token" => world.user("ann").revoke_presented(&lead).await.unwrap(),
            "revoke the signing key" => {
                let rotation = sayso::Rotation { revoke: true, ..Default::default() };
                world.admin().rotate_signing_key(rotation).await.unwrap();
            }
            "suspend and restore" => {
                edit("id: ann", "id: ann, status: suspended").await;
                edit("", "").await;
            }
            "kill" => drop(world.admin().kill("lead", "a drill").await.unwrap()),
            "take the right to act for users" => edit("delegate.on_behalf, ", "").await,
            "take the capability" => edit(", order.*]", "]").await,
            "take the user's permission" => edit("@user:ann", "@user:maria").await,
            _ => drop(world.apply(&format!("{OFFICE}{deny}")).await),
        }
        assert_eq!(code(world.agent("helper").consume(&lease.lease_id, "worker").await), expected, "{event}");
        assert!(
            !helper.start(order("view"), "worker").await.is_ok_and(|state| state.lease.is_some()),
            "{event}"
        );
    }
}

#[tokio::test]
async fn approvals_and_limits_apply_and_the_action_ends_with_the_token() {
    let world = World::office(&format!(
        "{ASK_MARIA}\nlimits: [{{name: one, action: buy, per: user, window: 1h, calls: 1}}]"
    ))
    .await;
    let [_, lead, helper] = world.passed_on().await;
    let (lead, helper) = (world.holder(&lead).await, world.holder(&helper).await);
    assert!(helper.start(order("buy"), "worker").await.unwrap().lease.is_some());
    assert_eq!(code(lead.start(order("buy"), "worker").await), Code::LimitExceeded);

    let waiting = helper.request(order("view")).await.unwrap();
    assert_eq!(code(helper.approve(waiting.id()).await), Code::Forbidden);
    assert_eq!(world.status(waiting.id()).await, Status::Pending);
    world.advance(60 * MINUTE);
    assert_eq!(world.status(waiting.id()).await, Status::Expired);
}

#[tokio::test]
async fn only_an_agent_with_the_right_becomes_an_actor() {
    let world = World::office("").await;
    let [ann, lead, helper] = world.passed_on().await;
    let (own, bot) = (world.access("lead", &[]).await, world.access("bot", &[]).await);
    let pass = async |subject, actor: &str| world.trade(subject, Some(actor), Wanted::default()).await;
    assert_eq!(code(pass(&ann, &bot).await), Code::DelegationNotAllowed);
    assert_eq!(
        code(pass(&ann, &world.access("lead", &["order.view"]).await).await),
        Code::DelegationNotAllowed
    );
    assert_eq!(code(pass(&bot, &own).await), Code::DelegationNotAllowed, "the bot lacks `delegate.agents`");
    let tied = world.trade(&own, None, bound(MCP)).await.unwrap().secret;
    for not_an_agents_own in [&ann, &lead, &tied] {
        assert_eq!(code(pass(&ann, not_an_agents_own).await), Code::InvalidGrant);
    }
    let narrow = world.access("lead", &["order.view", "delegate.on_behalf"]).await;
    assert_eq!(pass(&ann, &narrow).await.unwrap().claims.scope, "order.view");
    assert_eq!(code(world.trade(&ann, Some(&own), scoped(&["vault.open"])).await), Code::InvalidScope);

    let third = pass(&helper, &own).await.unwrap().secret;
    assert_eq!(code(pass(&third, &own).await), Code::DepthExceeded);
    world.agent("lead").revoke_presented(&own).await.unwrap();
    assert!(!world.introspects(&third).await && world.introspects(&helper).await);
}

#[tokio::test]
async fn no_token_that_can_approve_or_administer_goes_through_an_exchange() {
    let world = World::office(ASK_MARIA).await;
    let lead = world.access("lead", &[]).await;
    let pass = async |key: &str| world.trade(key, Some(&lead), Wanted::default()).await;
    for (user, scopes) in [
        ("user:admin", &[][..]),
        ("user:admin", &["admin", "order.view"]),
        ("user:admin", &["admin.agents.*", "order.view"]),
        ("user:admin", &["*.agents.write", "order.view"]),
        ("user:maria", &[]),
        ("user:maria", &["actions.*", "order.view"]),
    ] {
        assert_eq!(
            code(pass(&world.token(user, scopes).await.secret).await),
            Code::InvalidGrant,
            "{scopes:?}"
        );
    }
    pass(&world.token("user:maria", &["order.view"]).await.secret).await.unwrap();

    // Ann approves nothing today, so her whole key passes, and can never approve afterwards.
    let key = world.token("user:ann", &[]).await.secret;
    let (in_hand, copy) =
        (world.holder(&key).await, world.trade(&key, None, Wanted::default()).await.unwrap().secret);
    world.apply(&format!("{}{ASK_MARIA}", OFFICE.replace("id: ann", "id: ann, admin: true"))).await;
    let waiting = world.requested(order("view")).await;
    for ann in [in_hand, world.holder(&copy).await] {
        assert_eq!(code(ann.approve(&waiting).await), Code::Forbidden);
        assert_eq!(code(ann.tokens()), Code::Forbidden);
        assert_eq!(code(ann.console_link(None).await), Code::Forbidden);
    }
    pass(&key).await.unwrap();
    world.bearer("user:ann", &[]).await.approve(&waiting).await.unwrap();
}

#[tokio::test]
async fn a_user_leaves_a_revocation_behind_only_if_they_may_hold_a_token() {
    let world = World::office("").await;
    let [plain, keyed] = ["pia", "kai"].map(|user| format!("permission:order.*#grantee@user:{user}"));
    world.write(&[&plain, &keyed]).await;
    let key = world.token("user:kai", &["order.*"]).await.secret;
    let token = world.trade(&key, None, Wanted::default()).await.unwrap().secret;
    world.revoke(&plain).await;
    assert_eq!(world.revocations().await, 0);

    world.revoke(&keyed).await;
    world.write(&[&keyed]).await;
    assert!(!world.introspects(&token).await);
    assert_eq!(world.revocations().await, 1);
}

#[tokio::test]
async fn a_users_key_that_an_agent_may_hold_issues_no_grant() {
    let world = World::office("").await;
    let key = world.token("user:ann", &[]).await.secret;
    issue(world.holder(&key).await, root("lead", bounds(100))).await;
    let token = world.trade(&key, None, Wanted::default()).await.unwrap().secret;
    for lent in [key, token] {
        assert_eq!(
            code(world.holder(&lent).await.delegate(root("lead", bounds(100))).await),
            Code::Forbidden
        );
    }
}
