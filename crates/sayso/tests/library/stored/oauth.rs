//! Access tokens: getting one, what it opens, and every way that it ends.

use std::time::Duration;

use sayso::oauth::{AccessToken, Exchange, Wanted};
use sayso::{ActionRequest, Caller, Code, KeyUse, ListOptions, Rotation, Status, TokenKind, limits};

use super::shop::{bounds, issue, names, root};
use super::world::World;
use crate::support::{DAY, MINUTE, code};

/// Ann may do anything to an order, and so may the bot. A test can append `policies` and `limits`.
pub(super) const OFFICE: &str = "
agents:
  - {id: bot, capabilities: [order.view, 'read:documents', '*.execute']}
  - {id: lead, capabilities: [delegate.on_behalf, order.*]}
  - {id: helper, capabilities: [delegate.on_behalf, order.view, order.buy]}
users: [{id: ann}, {id: maria}]
tuples:
  - permission:order.*#grantee@agent:bot
  - permission:order.*#grantee@user:ann
";
pub(super) const MCP: &str = "https://sayso.example/mcp/files";

pub(super) fn order(action: &str) -> ActionRequest {
    ActionRequest::new(action, "order", "o1")
}

pub(super) fn scoped(scopes: &[&str]) -> Wanted {
    Wanted { scopes: names(scopes), resource: None }
}

pub(super) fn bound(resource: &str) -> Wanted {
    Wanted { resource: Some(resource.into()), ..Wanted::default() }
}

impl World {
    pub(super) async fn office(more: &str) -> Self {
        let world = Self::empty().await;
        world.apply(&format!("{OFFICE}{more}")).await;
        world
    }

    async fn secret(&self, agent: &str) -> String {
        self.admin().rotate_token(agent, TokenKind::ClientSecret).await.unwrap().secret
    }

    async fn sign_in(&self, secret: &str, scopes: &[&str]) -> sayso::Result<AccessToken> {
        self.client("bot", secret).await?.access_token(&scoped(scopes)).await
    }

    /// An agent's access token, from a key of its own.
    pub(super) async fn access(&self, agent: &str, scopes: &[&str]) -> String {
        let key = self.token(&format!("agent:{agent}"), &[]).await.secret;
        self.client(agent, &key).await.unwrap().access_token(&scoped(scopes)).await.unwrap().secret
    }

    pub(super) async fn trade(
        &self,
        subject: &str,
        actor: Option<&str>,
        wanted: Wanted,
    ) -> sayso::Result<AccessToken> {
        self.exchange(Exchange { subject_token: subject, actor_token: actor, wanted }).await
    }

    pub(super) async fn holder(&self, token: &str) -> Caller {
        self.authenticate(token).await.unwrap()
    }

    pub(super) async fn introspects(&self, token: &str) -> bool {
        self.admin().introspect(token).await.unwrap().is_some()
    }

    fn revision(&self) -> i64 {
        self.admin().organizations().unwrap()[0].revision
    }

    pub(super) async fn revocations(&self) -> u64 {
        self.fixture.sql("UPDATE facts SET body = body WHERE key LIKE 'revoked %'").await
    }
}

#[tokio::test]
async fn a_token_costs_no_revision_and_one_signature_check() {
    let world = World::office("").await;
    let secret = world.secret("bot").await;
    world.sign_in(&secret, &[]).await.unwrap();
    let revision = world.revision();
    let token = world.sign_in(&secret, &[]).await.unwrap();
    assert_eq!((token.expires_in(), &*token.claims.scope), (3600, "order.view read.documents *.execute"));
    assert_eq!(world.events(&token.claims.jti).await, ["token.issued"]);
    assert!(!format!("{:?}{token:?}", world.log().await).contains(&token.secret));

    let world = world.reopen().await;
    for _ in 0..5 {
        assert!(
            world.holder(&token.secret).await.start(order("buy"), "worker").await.unwrap().lease.is_some()
        );
    }
    assert_eq!((world.revision(), world.metrics().await.signature_checks), (revision, 1));

    let bot = world.holder(&token.secret).await;
    world.advance(60 * MINUTE - 1);
    bot.require_standing().unwrap();
    world.advance(1);
    assert_eq!(code(bot.request(order("view")).await), Code::InvalidToken);
    assert_eq!(code(world.authenticate(&token.secret).await), Code::InvalidToken);
}

#[tokio::test]
async fn a_node_forgets_verified_tokens_rather_than_outgrow_its_limit() {
    let world = World::empty().await;
    let long: Vec<_> = (0..100).map(|number| format!("a{number:0200}")).collect();
    world.apply(&format!("agents: [{{id: bot, capabilities: {long:?}}}]")).await;
    let (secret, mut tokens, mut bytes) = (world.secret("bot").await, Vec::new(), 0);
    // A token's claims take more room than its text.
    while bytes < limits::VERIFIED_TOKEN_BYTES / 3 {
        let token = world.sign_in(&secret, &[]).await.unwrap().secret;
        bytes += token.len();
        tokens.push(token);
    }
    for token in tokens.iter().chain(&tokens) {
        world.holder(token).await;
    }
    assert!(world.metrics().await.signature_checks > tokens.len() as u64);
}

#[tokio::test]
async fn each_kind_of_credential_opens_only_its_own_door() {
    let world = World::office("").await;
    let (secret, access) = (world.secret("bot").await, world.access("bot", &[]).await);
    assert_eq!(code(world.authenticate(&secret).await), Code::InvalidToken);
    assert_eq!(code(world.authenticate_key(&secret).await), Code::InvalidToken);
    assert_eq!(code(world.trade(&secret, None, Wanted::default()).await), Code::InvalidGrant);
    assert_eq!(code(world.client("lead", &secret).await), Code::InvalidClient);
    assert_eq!(
        code(world.client("bot", &access).await),
        Code::InvalidClient,
        "or it would renew itself for ever"
    );
    assert_eq!(code(world.authenticate_key(&access).await), Code::InvalidToken);

    world.admin().create_organization("beta").await.unwrap();
    let beta = world.within("beta").unwrap();
    assert_eq!(code(beta.client("bot", &secret).await), Code::InvalidClient);
    assert_eq!(
        code(beta.exchange(Exchange { subject_token: &access, ..Exchange::default() }).await),
        Code::InvalidGrant
    );
    assert_eq!(beta.admin().introspect(&access).await.unwrap(), None);
    beta.admin().revoke_presented(&access).await.unwrap();
    assert!(world.introspects(&access).await);
}

#[tokio::test]
async fn a_narrowed_token_does_only_what_its_scopes_name() {
    let world = World::office("").await;
    let viewer = world.holder(&world.access("bot", &["order:view", "order.delete"]).await).await;
    let bought = world.bot().request(order("buy").idempotency_key("k")).await.unwrap();
    assert!(viewer.start(order("VIEW"), "worker").await.unwrap().lease.is_some());
    for refused in [
        code(viewer.request(order("buy")).await),
        code(viewer.request(order("delete")).await),
        code(viewer.simulate(order("view").idempotency_key("k")).await),
        code(viewer.inspect(bought.id()).await),
        code(viewer.lease(bought.id()).await),
        code(viewer.actions(&ListOptions::default()).await),
        code(viewer.delegations(None).await),
    ] {
        assert_eq!(refused, Code::Forbidden);
    }

    let patterned = world.access("bot", &["*.execute"]).await;
    assert_eq!(code(world.holder(&patterned).await.lease(bought.id()).await), Code::Forbidden);
    assert_eq!(code(world.trade(&patterned, None, scoped(&["actions.execute"])).await), Code::InvalidScope);

    let asker = world.holder(&world.access("bot", &["actions.request"]).await).await;
    assert_eq!(asker.request(order("buy")).await.unwrap().status, Status::Ready);
    assert_eq!(code(asker.lease(bought.id()).await), Code::Forbidden);
}

#[tokio::test]
async fn a_renewal_gets_what_is_still_held_and_a_narrowed_key_no_more_than_it_has() {
    let world = World::office("").await;
    let secret = world.secret("bot").await;
    let first = world.sign_in(&secret, &[]).await.unwrap();
    let renewal: Vec<_> = first.claims.scope.split(' ').collect();
    world.apply(&OFFICE.replace("order.view, 'read", "'read")).await;
    let second = world.sign_in(&secret, &renewal).await.unwrap();
    assert_eq!(second.claims.scope, "read.documents *.execute");
    assert_eq!(world.holder(&second.secret).await.request(order("buy")).await.unwrap().status, Status::Ready);
    assert_eq!(world.admin().introspect(&first.secret).await.unwrap().unwrap().scope, second.claims.scope);
    for nothing in ["order.view", "admin", "actions.approve", "two words"] {
        assert_eq!(code(world.sign_in(&secret, &[nothing]).await), Code::InvalidScope);
    }

    let key = world.token("agent:bot", &["read.documents", "vault.open"]).await.secret;
    for asked in [&[][..], &renewal, &["**", "actions.request"]] {
        let token = world.sign_in(&key, asked).await.unwrap();
        assert_eq!(token.claims.scope, "read.documents");
        assert_eq!(code(world.holder(&token.secret).await.request(order("buy")).await), Code::Forbidden);
    }
}

#[tokio::test]
async fn an_exchange_never_widens_scope_time_or_audience() {
    let world = World::office("").await;
    let first = world.access("bot", &["order.view"]).await;
    world.advance(10 * MINUTE);
    let second = world.trade(&first, None, Wanted { scopes: names(&["**"]), ..bound(MCP) }).await.unwrap();
    assert_eq!(
        (&*second.claims.scope, second.claims.aud.one().unwrap(), second.expires_in()),
        ("order.view", MCP, 3000)
    );
    assert_eq!(code(world.trade(&first, None, scoped(&["read.documents"])).await), Code::InvalidScope);

    let third = world.trade(&second.secret, None, Wanted::default()).await.unwrap().secret;
    world.authenticate_for(&third, MCP).await.unwrap();
    assert_eq!(code(world.authenticate(&third).await), Code::InvalidToken);
    assert_eq!(code(world.authenticate_for(&third, &format!("{MCP}2")).await), Code::InvalidToken);
    for other in ["https://other.example", &world.issuer()] {
        assert_eq!(code(world.trade(&third, None, bound(other)).await), Code::InvalidTarget);
    }
    for malformed in ["files", "http://example.com/mcp", "https://example.com/#a", "https://example.com/a b"]
    {
        assert_eq!(code(world.trade(&first, None, bound(malformed)).await), Code::InvalidTarget);
    }

    let mut last = first;
    for _ in 1..limits::TOKEN_SOURCES {
        last = world.trade(&last, None, Wanted::default()).await.unwrap().secret;
    }
    assert_eq!(code(world.trade(&last, None, Wanted::default()).await), Code::InvalidGrant);
}

#[tokio::test]
async fn a_revocation_takes_derived_tokens_and_no_others() {
    let world = World::office("").await;
    let secret = world.secret("bot").await;
    let parent = world.sign_in(&secret, &[]).await.unwrap().secret;
    let child = world.trade(&parent, None, Wanted::default()).await.unwrap().secret;
    let grandchild = world.trade(&child, None, bound(MCP)).await.unwrap().secret;
    let in_hand = world.authenticate_for(&grandchild, MCP).await.unwrap();

    assert_eq!(code(world.agent("lead").revoke_presented(&child).await), Code::Forbidden);
    for token in [&child, &child, "unknown"] {
        world.bot().revoke_presented(token).await.unwrap();
    }
    assert_eq!(code(in_hand.request(order("view")).await), Code::InvalidToken);
    let world = world.reopen().await;
    assert!(
        world.introspects(&parent).await
            && !world.introspects(&child).await
            && !world.introspects(&grandchild).await
    );

    world.secret("bot").await;
    assert!(!world.introspects(&parent).await);
    assert_eq!(code(world.sign_in(&secret, &[]).await), Code::InvalidClient);
}

#[tokio::test]
async fn tokens_stay_dead_when_their_agent_comes_back() {
    let without = OFFICE.replace("{id: bot,", "{id: gone,");
    for event in ["suspend", "kill", "remove", "remove while all are stopped"] {
        let world = World::office("").await;
        let (secret, key) = (world.secret("bot").await, world.token("agent:bot", &[]).await.secret);
        let minted =
            world.admin().agent_token("bot", &[], limits::LONGEST_ACCESS_TOKEN).await.unwrap().secret;
        let in_hand = world.holder(&minted).await;
        match event {
            "suspend" => {
                drop(world.apply(&OFFICE.replace("{id: bot,", "{id: bot, status: suspended,")).await)
            }
            "kill" => drop(world.admin().kill("bot", "a drill").await.unwrap()),
            "remove" => drop(world.apply(&without).await),
            _ => drop((world.admin().kill_all("a drill").await.unwrap(), world.apply(&without).await)),
        }
        assert_eq!(code(in_hand.request(order("view")).await), Code::InvalidToken, "{event}");
        assert_eq!(code(world.sign_in(&secret, &[]).await), Code::InvalidClient, "{event}");

        world.apply(OFFICE).await;
        world.admin().restore("bot", "").await.unwrap();
        world.admin().restore_all("").await.unwrap();
        world.advance(DAY - MINUTE);
        world.purge().await.unwrap();
        let world = world.reopen().await;
        assert_eq!(code(world.authenticate(&minted).await), Code::InvalidToken, "{event}");
        assert_eq!(world.authenticate(&key).await.is_ok(), event == "suspend", "{event}");
        assert_eq!(world.sign_in(&secret, &[]).await.is_ok(), event == "suspend", "{event}");

        let fresh = world.admin().agent_token("bot", &[], limits::LONGEST_ACCESS_TOKEN).await.unwrap().secret;
        world.advance(120 * MINUTE);
        world.purge().await.unwrap();
        assert_eq!((world.revocations().await, world.introspects(&fresh).await), (0, true), "{event}");
    }
}

#[tokio::test]
async fn the_switch_for_all_agents_only_pauses_their_tokens() {
    let world = World::office("").await;
    let token = world.access("bot", &[]).await;
    world.admin().kill_all("a drill").await.unwrap();
    assert!(!world.introspects(&token).await);
    assert_eq!(code(world.holder(&token).await.request(order("view")).await), Code::AgentDisabled);
    world.admin().restore_all("").await.unwrap();
    assert!(world.introspects(&token).await);
}

#[tokio::test]
async fn the_next_holder_of_an_id_inherits_no_key_and_no_grant() {
    let world = World::office("").await;
    world.write(&["group:guests#member@user:guest"]).await;
    let (ann, guest) = (world.token("user:ann", &[]).await, world.token("user:guest", &[]).await);
    let grant = issue(world.user("ann"), root("lead", bounds(100))).await;
    world.apply(&OFFICE.replace("ann", "anna")).await;
    world.revoke("group:guests#member@user:guest").await;

    world.apply(OFFICE).await;
    world.write(&["group:guests#member@user:guest"]).await;
    for token in [ann, guest] {
        assert_eq!(code(world.authenticate(&token.secret).await), Code::InvalidToken);
        assert_eq!(world.events(&token.info.id).await, ["token.issued", "token.revoked"]);
    }
    assert_eq!(
        code(world.agent("lead").request(order("view").under(&grant)).await),
        Code::DelegationInactive
    );
}

#[tokio::test]
async fn a_holder_who_revokes_without_end_cannot_grow_the_facts() {
    let world = World::office("").await;
    let secret = world.secret("bot").await;
    let (kept, first) = (world.access("lead", &[]).await, world.sign_in(&secret, &[]).await.unwrap().secret);
    world.bot().revoke_presented(&first).await.unwrap();
    for _ in 0..limits::REVOKED_TOKENS {
        world.bot().revoke_presented(&world.sign_in(&secret, &[]).await.unwrap().secret).await.unwrap();
    }
    assert_eq!(world.revocations().await, 1);
    assert!(!world.introspects(&first).await && world.introspects(&kept).await);
    assert!(world.introspects(&world.sign_in(&secret, &[]).await.unwrap().secret).await);
}

#[tokio::test]
async fn a_rotated_key_verifies_for_a_day_and_a_revoked_one_no_more() {
    let world = World::office("").await;
    let published = async || world.jwks().await.unwrap()["keys"].as_array().unwrap().len();
    let old = world.admin().agent_token("bot", &[], limits::LONGEST_ACCESS_TOKEN).await.unwrap().secret;
    assert_eq!(code(world.bot().rotate_signing_key(Rotation::default()).await), Code::Forbidden);
    let key = world.admin().rotate_signing_key(Rotation::default()).await.unwrap();
    world.advance(DAY - MINUTE);
    world.purge().await.unwrap();
    assert_eq!((published().await, world.introspects(&old).await), (2, true));
    world.advance(120 * MINUTE);
    world.purge().await.unwrap();
    assert_eq!(world.admin().signing_keys().unwrap(), [key]);

    let bot = world.holder(&world.access("bot", &[]).await).await;
    world.admin().rotate_signing_key(Rotation { purpose: KeyUse::Tokens, revoke: true }).await.unwrap();
    assert_eq!((published().await, code(bot.require_standing())), (1, Code::InvalidToken));
}

#[tokio::test]
async fn an_admin_mints_only_what_the_agent_holds_and_for_a_day_at_most() {
    let world = World::office("").await;
    let mint = async |by: Caller, agent, scope: &str, seconds| {
        by.agent_token(agent, &names(&[scope]), Duration::from_secs(seconds)).await
    };
    assert_eq!(mint(world.admin(), "lead", "order:view", 60).await.unwrap().claims.scope, "order:view");
    assert_eq!(code(mint(world.admin(), "lead", "order.**", 60).await), Code::InvalidScope);
    assert_eq!(code(mint(world.admin(), "lead", "order.view", 86_401).await), Code::InvalidRequest);
    assert_eq!(code(mint(world.admin(), "nobody", "order.view", 60).await), Code::NotFound);
    assert_eq!(code(mint(world.agent("lead"), "lead", "order.view", 60).await), Code::Forbidden);
}
