//! Making, using and revoking tokens.

use sayso::policy::Subject;
use sayso::{Code, TokenRequest};

use super::world::{RULES, World, allows, small};
use crate::support::{DAY, START, code};

#[tokio::test]
async fn a_token_stands_for_its_subject_and_only_its_digest_is_stored() {
    let world = World::new().await;
    let token = world.token("agent:bot", &[]).await;
    let world = world.reopen().await;
    assert_eq!(world.authenticate(&token.secret).await.unwrap().subject(), Subject::Agent("bot"));
    assert_eq!(world.admin().tokens().unwrap(), std::slice::from_ref(&token.info));
    assert!(!format!("{token:?}").contains(&token.secret));

    let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&token.secret));
    for table in ["facts", "changes"] {
        let holding = async |text: &str| {
            world.fixture.sql(&format!("UPDATE {table} SET body = body WHERE body LIKE '%{text}%'")).await
        };
        assert_eq!((holding(token.secret.trim_start_matches("agk_")).await, holding(&digest).await), (0, 1));
    }
    for wrong in ["", &digest, &token.info.id, &token.secret.to_uppercase(), &format!("{} ", token.secret)] {
        assert_eq!(code(world.authenticate(wrong).await), Code::InvalidToken);
    }
}

#[tokio::test]
async fn a_token_ends_at_its_expiry_even_for_a_caller_in_hand() {
    let world = World::new().await;
    let until =
        |time| TokenRequest { expires_at: Some(time), ..TokenRequest::new(Subject::Agent("bot")).unwrap() };
    assert_eq!(code(world.admin().create_token(until(START)).await), Code::InvalidRequest);
    let token = world.admin().create_token(until(START + 10)).await.unwrap();
    world.advance(9);
    let bot = world.authenticate(&token.secret).await.unwrap();
    bot.request(small()).await.unwrap();
    world.advance(1);
    assert_eq!(code(bot.request(small()).await), Code::InvalidToken);
    assert_eq!(code(world.authenticate(&token.secret).await), Code::InvalidToken);
}

#[tokio::test]
async fn a_revoked_token_opens_nothing_then_or_after_a_restart() {
    let world = World::new().await;
    let (token, kept) = (world.token("agent:bot", &[]).await, world.token("agent:bot", &[]).await);
    let bot = world.authenticate(&token.secret).await.unwrap();
    let revoked = world.admin().revoke_token(&token.info.id).await.unwrap();
    assert_eq!(code(bot.request(small()).await), Code::InvalidToken);
    assert_eq!(code(allows(&bot, "agent:bot read customer:c1").await), Code::InvalidToken);

    world.advance(1);
    assert_eq!(world.admin().revoke_token(&token.info.id).await.unwrap(), revoked);
    let error = world.admin().revoke_token(&kept.secret).await.unwrap_err();
    assert!(error.code() == Code::NotFound && !error.to_string().contains(&kept.secret));

    let world = world.reopen().await;
    world.apply(RULES).await;
    assert_eq!(code(world.authenticate(&token.secret).await), Code::InvalidToken);
    world.authenticate(&kept.secret).await.unwrap().request(small()).await.unwrap();
}

#[tokio::test]
async fn a_token_needs_a_subject_that_is_known() {
    let world = World::new().await;
    for (subject, expected) in [
        ("agent:stranger", Code::NotFound),
        ("user:bot", Code::NotFound),
        ("group:legal", Code::InvalidRequest),
    ] {
        let request = TokenRequest {
            subject: subject.parse().unwrap(),
            ..TokenRequest::new(Subject::User("admin")).unwrap()
        };
        assert_eq!(code(world.admin().create_token(request).await), expected);
    }
    let bot = world.bearer("agent:bot", &[]).await;
    world.apply("").await;
    assert_eq!(code(bot.request(small()).await), Code::InvalidToken);
}

#[tokio::test]
async fn the_first_token_is_made_once_and_never_comes_back() {
    let world = World::empty().await;
    for malformed in ["", "two words"] {
        assert_eq!(code(world.first_token(Some(malformed)).await), Code::InvalidRequest);
    }
    let first = world.first_token(Some("from-the-environment")).await.unwrap().unwrap();
    assert!(world.first_token(None).await.unwrap().is_none());
    world.authenticate("from-the-environment").await.unwrap().revoke_token(&first.info.id).await.unwrap();

    let world = world.reopen().await;
    assert!(world.first_token(Some("from-the-environment")).await.unwrap().is_none());
    assert_eq!(code(world.authenticate("from-the-environment").await), Code::InvalidToken);
}

#[tokio::test]
async fn a_dead_key_is_forgotten_after_its_retention_but_for_the_first() {
    let world = World::new().await;
    let first = world.first_token(Some("from-the-environment")).await.unwrap().unwrap();
    world.advance(1);
    let (revoked, live) = (world.token("agent:bot", &[]).await, world.token("agent:bot", &[]).await);
    let brief =
        TokenRequest { expires_at: Some(START + DAY), ..TokenRequest::new(Subject::Agent("bot")).unwrap() };
    let brief = world.admin().create_token(brief).await.unwrap();
    for dead in [&first, &revoked] {
        world.admin().revoke_token(&dead.info.id).await.unwrap();
    }
    for (days, left) in [(89, 4), (1, 3), (1, 2)] {
        world.advance(days * DAY);
        world.purge().await.unwrap();
        assert_eq!(world.admin().tokens().unwrap().len(), left);
    }
    for dead in [first, revoked, brief] {
        assert_eq!(code(world.authenticate(&dead.secret).await), Code::InvalidToken);
    }
    world.authenticate(&live.secret).await.unwrap();
    world.admin().revoke_token(&live.info.id).await.unwrap();
    world.advance(91 * DAY);
    world.purge().await.unwrap();
    assert!(world.reopen().await.first_token(Some("from-the-environment")).await.unwrap().is_none());
}
