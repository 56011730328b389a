//! The outbox of notices, and their settings.

use sayso::{Code, Notice};

use super::world::{RULES, World, large, small};
use crate::support::{DAY, MINUTE, code, document};

const NOTICES: &str = "  - {name: closing, effect: require_approval, action: close}
notices:
  - {name: chat, slack: 'https://chat.invalid/hidden'}
  - {name: legal, slack: 'https://chat.invalid/hidden', policies: closing}
";

async fn world() -> World {
    let world = World::new().await;
    world.apply(&format!("{RULES}{NOTICES}")).await;
    world
}

async fn claimed(world: &World) -> Vec<Notice> {
    world.claim_notices().await.unwrap()
}

#[tokio::test]
async fn a_notice_outlasts_a_restart_is_claimed_once_and_is_tried_until_it_is_taken() {
    let world = world().await;
    world.requested(small()).await;
    let id = world.requested(large()).await;
    let world = world.reopen().await;
    let (one, other) = tokio::join!(claimed(&world), claimed(&world));
    let [notice] = &[one, other].concat()[..] else { panic!("not one notice") };
    assert_eq!((&*notice.to, &notice.action_id, &*notice.reasons[0]), ("chat", &id, "Finance must agree."));

    // Its sender has died.
    world.advance(MINUTE);
    assert_eq!(claimed(&world).await[0].id, notice.id);
    world.notice_sent(notice, Err("it answered 500")).await.unwrap();
    assert!(claimed(&world).await.is_empty());
    world.advance(8000);
    assert_eq!(claimed(&world).await.len(), 1);
    world.notice_sent(notice, Ok(())).await.unwrap();
    world.advance(DAY / 2);
    assert!(claimed(&world).await.is_empty());
    assert_eq!(world.admin().brief(&id).await.unwrap().deliveries[0].attempts, 3);
    assert!(!format!("{:?}{notice:?}", world.log().await).contains("hidden"));
}

#[tokio::test]
async fn a_request_that_no_longer_waits_is_not_announced_and_holds_up_no_other() {
    let world = world().await;
    for _ in 0..10 {
        world.requested(large()).await;
    }
    world.advance(DAY);
    world.approved().await;
    let id = world.requested(large()).await;
    let notices = [claimed(&world).await, claimed(&world).await].concat();
    assert_eq!(notices.iter().map(|notice| &notice.action_id).collect::<Vec<_>>(), [&id]);
}

#[tokio::test]
async fn secrets_come_from_whoever_applies_and_are_never_given_back() {
    let world = World::new().await;
    let mut file =
        document("notices: [{name: pager, webhook: 'https://pager.invalid/hidden', secret: '${PATH}'}]");
    assert_eq!(code(world.admin().apply(file.clone()).await), Code::InvalidRequest);
    assert!(file.fill_secrets(|_| None).unwrap_err().to_string().contains("PATH"));
    let mut weak = file.clone();
    weak.fill_secrets(|_| Some("hidden".into())).unwrap();
    assert!(!world.admin().apply(weak).await.unwrap_err().to_string().contains("hidden"));

    file.fill_secrets(|_| Some(format!("whsec_{}", "hidden00".repeat(4)))).unwrap();
    world.admin().apply(file).await.unwrap();
    let exported = serde_json::json!(world.admin().export().await.unwrap().notices);
    assert_eq!(
        exported,
        serde_json::json!([{"name": "pager", "webhook": "${NOTICE_PAGER_WEBHOOK}", "secret": "${PATH}"}])
    );
}
