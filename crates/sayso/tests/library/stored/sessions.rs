//! One-time links, sessions and company logins.

use sayso::{Caller, Code, Login};

use super::world::{RULES, World, large};
use crate::support::{MINUTE, code};

async fn signed_in(world: &World, maker: &Caller) -> String {
    world.use_link(&maker.console_link(None).await.unwrap().secret).await.unwrap().secret
}

#[tokio::test]
async fn a_link_opens_one_session_that_outlasts_a_restart_and_neither_is_a_token() {
    let world = World::new().await;
    let link = world.user("maria").console_link(None).await.unwrap().secret;
    assert_eq!(code(world.resume(&link)), Code::InvalidToken);
    assert_eq!(code(world.authenticate(&link).await), Code::InvalidToken);
    let world = world.reopen().await;
    assert_eq!(world.link_user(&link).unwrap(), "maria");
    let (first, second) = tokio::join!(world.use_link(&link), world.use_link(&link));
    assert!(first.is_ok() != second.is_ok());
    let session = first.or(second).unwrap().secret;

    let world = world.reopen().await;
    assert_eq!(code(world.authenticate(&session).await), Code::InvalidToken);
    assert_eq!(code(world.use_link(&session).await), Code::InvalidToken);
    assert_eq!(code(world.resume(&world.token("user:maria", &[]).await.secret)), Code::InvalidToken);
    let maria = world.resume(&session).unwrap();
    assert_eq!(code(maria.console_link(None).await), Code::Forbidden, "a session cannot renew itself");
    maria.approve(&world.requested(large()).await).await.unwrap();
    maria.sign_out().await.unwrap();
    assert_eq!(code(maria.require_standing()), Code::InvalidToken);
}

#[tokio::test]
async fn links_and_sessions_end_in_time_with_their_token_and_for_good_with_a_suspension() {
    let world = World::new().await;
    let token = world.token("user:admin", &["actions.approve"]).await;
    let narrow = signed_in(&world, &world.authenticate(&token.secret).await.unwrap()).await;
    assert_eq!(code(world.resume(&narrow).unwrap().require_admin()), Code::Forbidden);
    world.admin().revoke_token(&token.info.id).await.unwrap();
    assert_eq!(code(world.resume(&narrow)), Code::InvalidToken);

    let (maria, omar) =
        (signed_in(&world, &world.user("maria")).await, signed_in(&world, &world.user("omar")).await);
    let unused = world.user("maria").console_link(None).await.unwrap().secret;
    world.apply(&RULES.replace("{id: maria}", "{id: maria, status: suspended}")).await;
    world.apply(RULES).await;
    assert_eq!(
        (code(world.resume(&maria)), code(world.use_link(&unused).await)),
        (Code::InvalidToken, Code::InvalidToken)
    );

    let late = world.user("omar").console_link(None).await.unwrap().secret;
    world.advance(15 * MINUTE);
    assert_eq!(code(world.use_link(&late).await), Code::InvalidToken);
    world.resume(&omar).unwrap();
    world.advance(12 * 60 * MINUTE);
    assert_eq!(code(world.resume(&omar)), Code::InvalidToken);
}

#[tokio::test]
async fn only_people_get_links_and_only_admins_for_others() {
    let world = World::new().await;
    for user in [None, Some("maria")] {
        assert_eq!(code(world.bearer("agent:bot", &[]).await.console_link(user).await), Code::Forbidden);
    }
    assert_eq!(code(world.user("omar").console_link(Some("maria")).await), Code::Forbidden);
    assert_eq!(code(world.admin().console_link(Some("nobody")).await), Code::NotFound);
    assert_eq!(world.admin().console_link(Some("maria")).await.unwrap().user, "maria");
}

#[tokio::test]
async fn claimed_groups_come_and_go_and_other_tuples_stay() {
    let world = World::new().await;
    let log_in = async |name: &str, groups: &[&str]| {
        let groups = groups.iter().map(ToString::to_string).collect();
        world.log_in(Login { name: name.into(), is_email: name.contains('@'), groups }).await
    };
    let groups = async |user: &str| {
        let mut groups = Vec::new();
        for group in ["finance", "legal", "sales"] {
            groups.extend(world.allows(&format!("user:{user} member group:{group}")).await.then_some(group));
        }
        groups
    };
    // The file has put Lena in legal, and the API Maria in finance.
    for (user, own) in [("lena", "legal"), ("maria", "finance")] {
        log_in(user, &[own, "sales", ""]).await.unwrap();
        assert_eq!(groups(user).await, [own, "sales"]);
        let exported = world.admin().export().await.unwrap();
        assert!(exported.tuples.iter().any(|tuple| tuple.object().id() == own));
        assert!(exported.tuples.iter().all(|tuple| tuple.object().id() != "sales"));
        log_in(user, &[]).await.unwrap();
        assert_eq!(groups(user).await, [own]);
    }
    let session = log_in("Kim@Example.com", &["finance"]).await.unwrap();
    assert_eq!((&*session.user, groups("kim@example.com").await), ("kim@example.com", vec!["finance"]));
    assert_eq!(code(log_in("kim@example.com", &[]).await), Code::NotFound);
    assert!(groups("kim@example.com").await.is_empty() && world.resume(&session.secret).is_err());
    log_in("kim@example.com", &["finance"]).await.unwrap();
    assert_eq!(code(world.resume(&session.secret)), Code::InvalidToken, "it ended with the last tuple");
    assert_eq!(code(log_in("admin", &["finance"]).await), Code::Forbidden);

    world.apply(&RULES.replace("{id: sam}", "{id: sam, email: sam@example.com}")).await;
    assert_eq!(log_in("SAM@example.com", &[]).await.unwrap().user, "sam");
}

#[tokio::test]
async fn a_link_for_someone_else_ends_when_its_maker_is_no_admin() {
    for fallen in ["{id: sam, admin: true, status: suspended}", "{id: sam}"] {
        let world = World::new().await;
        world.apply(&RULES.replace("{id: sam}", "{id: sam, admin: true}")).await;
        let link = world.bearer("user:sam", &[]).await.console_link(Some("admin")).await.unwrap().secret;
        world.apply(&RULES.replace("{id: sam}", fallen)).await;
        assert_eq!(code(world.use_link(&link).await), Code::InvalidToken);
    }
}
