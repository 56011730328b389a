//! Signing a handoff under a grant, and accepting it once.

use sayso::handoff::{
    Algorithm, Claims, Envelope, HandoffRequest, Issuers, KeyRing, Signed, Signer, SigningKey, Verifier,
};
use sayso::telemetry::Event;
use sayso::{BoxError, Code, Money, async_trait, digest};
use serde_json::{Value, from_value, json};
use tokio::task::JoinSet;

use super::world::{RULES, World};
use crate::handoffs::{AUDIENCE, agency, claims, ring};
use crate::support::{DAY, MINUTE, START, code};

/// With a request of the bot's that is inside a grant from Maria.
async fn granted() -> (World, HandoffRequest) {
    let world = World::new().await;
    world
        .apply(&RULES.replace("{id: bot}", "{id: bot, capabilities: [delegate.on_behalf, delegate.agents]}"))
        .await;
    let request = HandoffRequest {
        delegation_id: grant(&world.user("maria"), "bot", json!({"userId": "maria"})).await,
        audience: AUDIENCE.into(),
        subject_agent_id: "other".into(),
        action: "refund".into(),
        input_digest: digest::of_nothing(),
        scopes: vec!["refund".into()],
        expires_at: START + MINUTE,
        spend_limit: Some(Money::new(100, "USD")),
        ..HandoffRequest::default()
    };
    (world, request)
}

async fn grant(issuer: &sayso::Caller, agent: &str, more: Value) -> String {
    let mut grant = json!({
        "subjectAgentId": agent, "scopes": ["refund", "read"], "effects": ["write"], "resourceTypes": ["customer"],
        "expiresAt": START + 10 * MINUTE, "spendLimit": {"amountMinor": 500, "currency": "USD"},
    });
    grant.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap());
    issuer.delegate(from_value(grant).unwrap()).await.unwrap().delegation_id
}

async fn kill(world: &World, agent: &str) {
    world.admin().kill(agent, "a drill").await.unwrap();
}

async fn restore(world: &World, agent: &str) {
    world.admin().restore(agent, "the drill is over").await.unwrap();
}

async fn revoke(world: &World, grant: &str) {
    world.admin().revoke_delegation(grant).await.unwrap();
}

async fn accept(world: &World, envelope: &Envelope) -> sayso::Result<Claims> {
    world.agent("runner").accept_handoff(envelope, AUDIENCE, &ring(&key())).await
}

/// Of another service.
fn key() -> SigningKey {
    SigningKey::ed25519("theirs", &[1; 32]).unwrap()
}

async fn foreign(claims: Claims) -> Envelope {
    Envelope::dangerously_sign(&claims, &key()).await.unwrap()
}

#[tokio::test]
async fn a_handoff_is_accepted_once_and_both_steps_are_recorded() {
    let (world, request) = granted().await;
    let envelope = world.bot().sign_handoff(request).await.unwrap();
    let world = world.reopen().await;
    let claims = accept(&world, &envelope).await.unwrap();
    assert_eq!([&claims.issuer_agent_id, &claims.user_id], ["bot", "maria"]);
    let world = world.reopen().await;
    assert_eq!(code(accept(&world, &envelope).await), Code::HandoffReplayed);

    assert_eq!(world.events(&claims.handoff_id).await, ["handoff.signed", "handoff.accepted"]);
    let log = world.log().await;
    let text = json!(log).to_string();
    assert!(!text.contains(&claims.nonce) && !text.contains(&envelope.signature));
    let event = json!(Event::new(&world.organization(), log.last().unwrap()));
    assert_eq!(event["name"], "agent.handoff.accepted");
    assert_eq!(event["attributes"]["agent.handoff.issuer"], "bot");
}

#[tokio::test]
async fn grants_refusals_and_kills_are_events_too() {
    let (world, request) = granted().await;
    let mut refund = super::world::small();
    refund.delegation_id = Some(request.delegation_id.clone());
    let id = world.requested(refund).await;
    revoke(&world, &request.delegation_id).await;
    let refusal = code(world.bot().lease(&id).await);
    kill(&world, "other").await;
    restore(&world, "other").await;
    let log = world.log().await;
    for (kind, attribute, value) in [
        ("delegation.issued", "agent.delegation.subject", "bot"),
        ("action.requested", "agent.user.id", "maria"),
        ("delegation.revoked", "agent.delegation.id", &request.delegation_id),
        ("action.refused", "agent.refusal.code", &refusal.to_string()),
        ("control.killed", "agent.control.reason", "a drill"),
        ("control.restored", "agent.id", "other"),
    ] {
        let entry = log.iter().find(|entry| entry.event_type == kind).unwrap();
        assert_eq!(json!(Event::new(&world.organization(), entry))["attributes"][attribute], value, "{kind}");
    }
}

#[tokio::test]
async fn agency_verifies_with_the_published_key() {
    let (world, request) = granted().await;
    let envelope = world.bot().sign_handoff(request).await.unwrap();
    let jwk = world.user("sam").handoff_keys().await.unwrap()[0].to_jwk();
    let task = json!({"task": "verify", "algorithm": "EdDSA", "jwk": jwk, "envelope": envelope, "audience": AUDIENCE, "now": START});
    assert_eq!(agency(task), json!(envelope.claims));
}

#[tokio::test(flavor = "multi_thread")]
async fn of_racing_receivers_one_wins() {
    let (world, envelope) = (World::new().await, foreign(claims()).await);
    let racers = (0..32).map(|_| {
        let (caller, envelope) = (world.agent("runner"), envelope.clone());
        async move {
            caller.accept_handoff(&envelope, AUDIENCE, &ring(&key())).await.map_err(|error| error.code())
        }
    });
    let outcomes = JoinSet::from_iter(racers).join_all().await;
    let lost: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert_eq!(lost, [Code::HandoffReplayed; 31]);
    assert_eq!(world.events("h1").await, ["handoff.accepted"]);
}

#[tokio::test]
async fn only_the_issuer_signs_and_only_inside_its_grant() {
    let (world, good) = granted().await;
    let changed = |patch: &Value| {
        let mut request = json!(good);
        request.as_object_mut().unwrap().extend(patch.as_object().cloned().unwrap());
        from_value(request).unwrap()
    };
    let with_no_user = grant(&world.bot(), "other", json!({})).await;
    for (patch, expected) in [
        (json!({"issuerAgentId": "other"}), Code::Forbidden),
        (json!({"delegationId": "dlg_none"}), Code::UnknownDelegation),
        (json!({"delegationId": with_no_user}), Code::DelegationMismatch),
        (json!({"userId": "omar"}), Code::DelegationMismatch),
        (json!({"action": "delete"}), Code::Escalation),
        (json!({"scopes": ["refund", "delete"]}), Code::Escalation),
        (json!({"expiresAt": START + 10 * MINUTE + 1}), Code::Escalation),
        (json!({"spendLimit": {"amountMinor": 501, "currency": "USD"}}), Code::Escalation),
        (json!({"spendLimit": {"amountMinor": 1, "currency": "EUR"}}), Code::Escalation),
        (json!({"expiresAt": START}), Code::HandoffExpired),
        (json!({"inputDigest": "abc"}), Code::InvalidRequest),
        (json!({"audience": ""}), Code::InvalidRequest),
        (json!({"version": "2"}), Code::UnsupportedVersion),
    ] {
        assert_eq!(code(world.bot().sign_handoff(changed(&patch)).await), expected, "{patch}");
    }
    assert_eq!(code(world.agent("other").sign_handoff(good.clone()).await), Code::DelegationMismatch);
    for caller in [world.admin(), world.user("maria"), world.bearer("agent:bot", &["actions.read"]).await] {
        assert_eq!(code(caller.sign_handoff(good.clone()).await), Code::Forbidden);
    }
    let no_spending =
        grant(&world.user("maria"), "bot", json!({"userId": "maria", "spendLimit": null})).await;
    assert_eq!(
        code(world.bot().sign_handoff(changed(&json!({"delegationId": no_spending}))).await),
        Code::Escalation
    );
    assert!(world.log().await.iter().all(|entry| entry.event_type != "handoff.signed"));
}

#[tokio::test]
async fn a_hop_is_signed_only_if_it_narrows() {
    let (world, first) = granted().await;
    let child = json!({"parentDelegationId": first.delegation_id, "userId": "maria"});
    let first = HandoffRequest { delegation_id: grant(&world.bot(), "other", child).await, ..first };
    let parent = accept(&world, &world.bot().sign_handoff(first.clone()).await.unwrap()).await.ok();
    let hop = HandoffRequest { subject_agent_id: "relay".into(), parent, ..first };
    for wider in [
        HandoffRequest { scopes: vec!["read".into()], ..hop.clone() },
        HandoffRequest { action: "read".into(), ..hop.clone() },
        HandoffRequest { expires_at: hop.expires_at + 1, ..hop.clone() },
        HandoffRequest { spend_limit: Some(Money::new(101, "USD")), ..hop.clone() },
    ] {
        assert_eq!(code(world.agent("other").sign_handoff(wider).await), Code::Escalation);
    }
    assert_eq!(code(world.bot().sign_handoff(hop.clone()).await), Code::Escalation);
    accept(&world, &world.agent("other").sign_handoff(hop).await.unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_killed_issuer_or_subject_refuses_and_uses_up_nothing() {
    let (world, envelope) = (World::new().await, foreign(claims()).await);
    for agent in ["bot", "other"] {
        kill(&world, agent).await;
        assert_eq!(code(accept(&world, &envelope).await), Code::AgentDisabled);
        restore(&world, agent).await;
    }
    world.admin().kill_all("a drill").await.unwrap();
    assert_eq!(
        code(world.admin().accept_handoff(&envelope, AUDIENCE, &ring(&key())).await),
        Code::AgentDisabled
    );
    world.admin().restore_all("the drill is over").await.unwrap();
    accept(&world, &envelope).await.unwrap();

    let (world, request) = granted().await;
    kill(&world, "bot").await;
    assert_eq!(code(world.bot().sign_handoff(request).await), Code::AgentDisabled);
}

#[tokio::test]
async fn a_grant_of_ours_bounds_a_handoff_whoever_signed_it() {
    let (world, request) = granted().await;
    let ours = world.bot().sign_handoff(request.clone()).await.unwrap();
    let claims: Claims = from_value(json!(ours.claims)).unwrap();
    let wider = foreign(Claims { action: "delete".into(), ..claims.clone() }).await;
    assert_eq!(code(accept(&world, &wider).await), Code::Escalation);
    revoke(&world, &request.delegation_id).await;
    for envelope in [ours, foreign(claims).await] {
        assert_eq!(code(accept(&world, &envelope).await), Code::DelegationInactive);
    }
    assert_eq!(code(world.bot().sign_handoff(request).await), Code::DelegationInactive);
}

/// A KMS that is so slow that a grant is revoked while it works.
struct Slow<'a>(&'a World, &'a str);

#[async_trait]
impl Signer for Slow<'_> {
    fn algorithm(&self) -> Algorithm {
        Algorithm::EdDsa
    }

    fn key_id(&self) -> &str {
        "theirs"
    }

    async fn sign(&self, payload: &[u8]) -> Result<Vec<u8>, BoxError> {
        revoke(self.0, self.1).await;
        key().sign(payload).await
    }
}

#[async_trait]
impl Verifier for Slow<'_> {
    async fn verify(&self, signed: &Signed<'_>) -> Result<bool, BoxError> {
        revoke(self.0, self.1).await;
        ring(&key()).verify(signed).await
    }
}

#[tokio::test]
async fn a_revocation_while_the_keys_are_at_work_counts() {
    let (world, request) = granted().await;
    let signed = world.bot().sign_handoff_with(request.clone(), &Slow(&world, &request.delegation_id)).await;
    assert_eq!(code(signed), Code::DelegationInactive);

    let (world, request) = granted().await;
    let envelope = world.bot().sign_handoff_with(request.clone(), &key()).await.unwrap();
    let accepted =
        world.bot().accept_handoff(&envelope, AUDIENCE, &Slow(&world, &request.delegation_id)).await;
    assert_eq!(code(accepted), Code::DelegationInactive);
}

#[tokio::test]
async fn a_key_id_pins_its_algorithm_and_issuers_through_a_rotation() {
    let (world, new) = (World::new().await, SigningKey::hs256("next", &[2; 32]).unwrap());
    let mut ring = KeyRing::new();
    for key in [&key(), &new] {
        ring.trust(key.verifying_key(), Issuers::only(["bot"])).unwrap();
    }
    let (caller, good) = (world.agent("runner"), foreign(claims()).await);
    for bad in [
        Envelope { algorithm: "HS256".into(), ..good.clone() },
        Envelope { key_id: "next".into(), ..good.clone() },
        foreign(Claims { issuer_agent_id: "runner".into(), ..claims() }).await,
    ] {
        assert_eq!(code(caller.accept_handoff(&bad, AUDIENCE, &ring).await), Code::BadSignature);
    }
    caller.accept_handoff(&good, AUDIENCE, &ring).await.unwrap();

    ring.remove("theirs");
    let later = Claims { nonce: "later".into(), ..claims() };
    let by_new = Envelope::dangerously_sign(&later, &new).await.unwrap();
    assert_eq!(code(caller.accept_handoff(&foreign(later).await, AUDIENCE, &ring).await), Code::BadSignature);
    caller.accept_handoff(&by_new, AUDIENCE, &ring).await.unwrap();
}

#[tokio::test]
async fn its_lifetime_is_capped_and_clocks_may_differ_by_a_minute() {
    let world = World::new().await;
    let mut long = foreign(Claims { expires_at: START + DAY, ..claims() }).await;
    long.claims["expiresAt"] = json!(START + DAY + 1);
    assert_eq!(code(accept(&world, &long).await), Code::InvalidRequest);
    let early = foreign(Claims { issued_at: START + MINUTE + 1, ..claims() }).await;
    assert_eq!(code(accept(&world, &early).await), Code::HandoffNotYetValid);
    world.advance(1);
    accept(&world, &early).await.unwrap();
}

#[tokio::test]
async fn organizations_share_no_key_and_no_nonce() {
    let (world, request) = granted().await;
    world.admin().create_organization("beta").await.unwrap();
    let (beta, theirs) = (world.within("beta").unwrap().admin(), foreign(claims()).await);
    let ours = world.bot().sign_handoff(request).await.unwrap();
    assert_eq!(code(beta.accept_handoff(&ours, AUDIENCE, &KeyRing::new()).await), Code::BadSignature);
    accept(&world, &theirs).await.unwrap();
    beta.accept_handoff(&theirs, AUDIENCE, &ring(&key())).await.unwrap();
}

#[tokio::test]
async fn a_handoff_outlasts_a_rotation_of_its_key_but_not_a_revocation() {
    let (world, request) = granted().await;
    let sign = async || world.bot().sign_handoff(request.clone()).await.unwrap();
    let rotate = async |revoke| {
        let rotation = sayso::Rotation { purpose: sayso::KeyUse::Handoffs, revoke };
        world.admin().rotate_signing_key(rotation).await.unwrap().id
    };
    let (first, second, checkpoint) =
        (sign().await, sign().await, world.admin().audit_checkpoint().await.unwrap());
    let new = rotate(false).await;
    assert!(sign().await.key_id == new && first.key_id != new);
    assert_eq!(world.bot().handoff_keys().await.unwrap().len(), 2);
    accept(&world, &first).await.unwrap();

    rotate(true).await;
    assert_eq!(code(accept(&world, &second).await), Code::BadSignature);
    accept(&world, &sign().await).await.unwrap();
    assert_eq!(world.admin().audit_checkpoint().await.unwrap().public_key, checkpoint.public_key);
}
