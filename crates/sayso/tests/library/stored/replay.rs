//! A preview decides recent actions again.

use sayso::Status;
use sayso::policy::Outcome;

use super::shop::{SHOP, view};
use super::world::{RULES, World, delete, large, refund, small};
use crate::support::document;

#[tokio::test]
async fn a_preview_lists_the_actions_that_would_flip_newest_first() {
    let world = World::new().await;
    let (middling, deleting) = (world.requested(refund(3000)).await, world.requested(delete()).await);
    world.requested(large()).await;
    // Enough to take more than one page.
    for _ in 0..100 {
        world.requested(small()).await;
    }
    let same = world.admin().preview(document(RULES)).await.unwrap().replay.unwrap();
    assert_eq!((same.actions, same.flips), (103, Vec::new()));

    let next = RULES.replace("5000", "2000").replace("action: delete", "action: erase");
    let flips = world.admin().preview(document(&next)).await.unwrap().replay.unwrap().flips;
    let flips: Vec<_> = flips.iter().map(|flip| (&flip.action_id, flip.before, flip.after)).collect();
    assert_eq!(
        flips,
        [(&deleting, Outcome::Deny, Outcome::Allow), (&middling, Outcome::Allow, Outcome::Ask)]
    );
    assert_eq!(world.status(&middling).await, Status::Ready);
}

#[tokio::test]
async fn an_action_is_replayed_through_its_chain_even_once_that_is_revoked() {
    let world = World::shop("").await;
    let [top, _, bottom] = world.chain(1).await;
    let id = world.asks("intern", view().under(&bottom), Status::Ready).await;
    world.asks("lead", view().under(&top), Status::Ready).await;
    world.admin().revoke_delegation(&top).await.unwrap();
    let next = document(&SHOP.replace("id: helper", "id: helper, status: suspended"));
    let flips = world.admin().preview(next).await.unwrap().replay.unwrap().flips;
    let flips: Vec<_> =
        flips.iter().map(|flip| (&flip.action_id, flip.resource.as_str(), flip.after)).collect();
    assert_eq!(flips, [(&id, "order:o1", Outcome::Deny)]);
}
