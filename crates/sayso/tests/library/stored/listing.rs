//! The list of actions and the inbox, a page at a time.

use sayso::{Caller, Code, ListOptions, Status};

use super::world::{GRANT, World, delete, large, small};
use crate::support::{DAY, START, code};

/// The ids on every page of the inbox or of the list. Only the last page may be short, and none is empty.
async fn pages(caller: &Caller, inbox: bool, mut options: ListOptions) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let (page, next): (Vec<String>, _) = if inbox {
            let page = caller.approvals(&options).await.unwrap();
            (page.data.into_iter().map(|waiting| waiting.id).collect(), page.next)
        } else {
            let page = caller.actions(&options).await.unwrap();
            (page.data.iter().map(|state| state.id().into()).collect(), page.next)
        };
        assert!(!page.is_empty() || options.after.is_none());
        assert!(next.is_none() || page.len() == options.limit.unwrap_or(100));
        ids.extend(page);
        options.after = next;
        if options.after.is_none() {
            return ids;
        }
    }
}

fn by(limit: usize) -> ListOptions {
    ListOptions { limit: Some(limit), ..ListOptions::default() }
}

#[tokio::test]
async fn actions_are_listed_newest_first_in_bounded_pages() {
    let world = World::new().await;
    let (mut all, mut denied, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for at in 0..105 {
        let (agent, request) =
            (if at % 5 == 0 { "other" } else { "bot" }, if at % 50 == 1 { delete() } else { small() });
        let id = world.agent(agent).request(request).await.unwrap().id().to_owned();
        denied.splice(..0, (at % 50 == 1).then(|| id.clone()));
        others.splice(..0, (at % 5 == 0).then(|| id.clone()));
        all.insert(0, id);
    }
    let admin = world.admin();
    for options in [ListOptions::default(), by(7), by(35)] {
        assert_eq!(pages(&admin, false, options).await, all);
    }
    assert_eq!(pages(&admin, false, ListOptions { status: Some(Status::Denied), ..by(1) }).await, denied);
    assert_eq!(pages(&admin, false, ListOptions { agent: Some("other".into()), ..by(4) }).await, others);
    assert_eq!(pages(&world.agent("other"), false, by(4)).await, others);
    assert_eq!(code(world.user("maria").actions(&by(1)).await), Code::Forbidden);
}

#[tokio::test]
async fn the_inbox_holds_what_the_caller_may_decide_and_the_first_to_expire_is_first() {
    let world = World::new().await;
    let mut waiting = Vec::new();
    for _ in 0..40 {
        waiting.push(world.requested(large()).await);
    }
    waiting.insert(0, world.requested(large().expires_at(START + 5)).await);
    world.requested(small()).await;
    world.approved().await;
    world.user("omar").reject(&waiting.remove(9), "no").await.unwrap();

    let maria = world.user("maria");
    for limit in [1, 8, 100] {
        assert_eq!(pages(&maria, true, by(limit)).await, waiting);
    }
    assert_eq!(pages(&world.admin(), true, by(100)).await, waiting);
    for caller in [world.user("sam"), world.user("rita"), world.bot()] {
        assert!(pages(&caller, true, by(1)).await.is_empty());
    }

    world.advance(5);
    assert_eq!(pages(&maria, true, by(100)).await, waiting[1..]);
    world.revoke(GRANT).await;
    assert!(pages(&world.admin(), true, by(100)).await.is_empty());
    world.write(&[GRANT]).await;
    world.advance(DAY);
    assert!(pages(&maria, true, by(100)).await.is_empty());
}

#[tokio::test]
async fn deciding_one_page_skips_nothing_on_the_next() {
    let world = World::new().await;
    let (maria, mut ids) = (world.user("maria"), Vec::new());
    for _ in 0..4 {
        ids.push(world.requested(large()).await);
    }
    let first = maria.approvals(&by(2)).await.unwrap();
    for waiting in first.data {
        maria.approve(&waiting.id).await.unwrap();
    }
    assert_eq!(pages(&maria, true, ListOptions { after: first.next, ..by(2) }).await, ids[2..]);
}

#[tokio::test]
async fn a_bad_limit_or_cursor_is_refused() {
    let world = World::new().await;
    for options in [by(0), by(101), ListOptions { after: Some("next".into()), ..by(1) }] {
        assert_eq!(code(world.admin().actions(&options).await), Code::InvalidRequest);
        assert_eq!(code(world.admin().approvals(&options).await), Code::InvalidRequest);
    }
}
