//! Stores that fail, and callers that hang up.

use sayso::{Code, Report, Status};

use super::faulty::Fault;
use super::world::{GRANT, World, allows, large, small};
use crate::support::{changes, code, document};

const READ: &str = "agent:bot read customer:c1";

#[tokio::test]
async fn a_change_whose_caller_hangs_up_is_in_force_if_it_is_stored() {
    for fault in [Fault::Stall, Fault::StallAnswer] {
        let world = World::new().await;
        world.faults.set(fault);
        tokio::select! {
            () = world.revoke(GRANT) => panic!("the store did not stall"),
            () = world.faults.struck() => {}
        }
        world.faults.set(Fault::None);
        // A preview waits for changes that are under way, and does not itself catch up with the store.
        world.admin().preview(document("")).await.unwrap();
        let in_force = world.allows(READ).await;
        assert_eq!(world.reopen().await.allows(READ).await, in_force);
    }
}

#[tokio::test]
async fn a_change_that_fails_is_in_force_if_and_only_if_it_is_stored() {
    for (fault, allowed) in [(Fault::Fail, true), (Fault::LoseAnswer, false)] {
        let world = World::new().await;
        world.faults.set(fault);
        assert_eq!(code(world.admin().change_tuples(changes(&[], &[GRANT])).await), Code::Unavailable);
        world.faults.set(Fault::None);
        assert_eq!(world.allows(READ).await, allowed);
        assert_eq!(world.reopen().await.allows(READ).await, allowed);
    }
}

#[tokio::test]
async fn a_step_that_is_not_stored_leaves_neither_state_nor_record() {
    let world = World::new().await;
    let (pending, logged) = (world.requested(large()).await, world.log().await);
    world.faults.set(Fault::Fail);
    assert_eq!(code(world.bot().start(small(), "worker").await), Code::Unavailable);
    assert_eq!(code(world.user("maria").approve(&pending).await), Code::Unavailable);
    world.faults.set(Fault::None);
    assert_eq!((world.stored_actions().await, world.status(&pending).await), (1, Status::Pending));
    assert_eq!(world.log().await, logged);
}

#[tokio::test]
async fn a_consume_whose_answer_is_lost_runs_nothing_and_is_not_given_again() {
    let world = World::new().await;
    let id = world.requested(small()).await;
    let never = async |_| -> Result<(), String> { panic!("the effect ran") };
    world.faults.set(Fault::LoseAnswer);
    assert_eq!(code(world.bot().execute(&id, never).await), Code::Unavailable);
    world.faults.set(Fault::None);
    assert_eq!(code(world.bot().execute(&id, never).await), Code::AlreadyExecuted);
    assert_eq!(world.events(&id).await.last_chunk().unwrap(), &["action.started", "action.refused"]);
}

#[tokio::test]
async fn a_receipt_that_is_not_stored_does_not_hide_the_result() {
    let world = World::new().await;
    let (bot, id) = (world.bot(), world.requested(small()).await);
    let effect = async |_| {
        world.faults.set(Fault::Fail);
        Ok::<_, String>(7)
    };
    let executed = bot.execute(&id, effect).await.unwrap();
    assert_eq!((executed.result, code(executed.receipt)), (Ok(7), Code::Unavailable));
    world.faults.set(Fault::None);
    let lease = bot.inspect(&id).await.unwrap().lease.unwrap();
    bot.complete(&lease.lease_id, Report::succeeded(&7)).await.unwrap();
}

#[tokio::test]
async fn a_closed_sayso_answers_nothing() {
    let world = World::new().await;
    let (bot, admin) = (world.bot(), world.admin());
    let next = world.reopen().await;
    next.revoke(GRANT).await;
    assert_eq!(code(allows(&bot, READ).await), Code::Unavailable);
    assert_eq!(code(bot.simulate(small()).await), Code::Unavailable);
    assert_eq!(code(bot.inquire(Vec::new(), |_| Ok(())).await), Code::Unavailable);
    assert_eq!(code(admin.export().await), Code::Unavailable);
}

#[tokio::test]
async fn a_stored_rule_that_cannot_be_read_stops_the_start() {
    let world = World::new().await;
    world.close().await.unwrap();
    assert_eq!(world.fixture.sql("UPDATE facts SET body = '{' WHERE key LIKE 'pack policy %'").await, 1);
    assert_eq!(
        code(world.fixture.builder().await.clock(|| crate::support::START).build().await),
        Code::Unavailable
    );
}

#[tokio::test]
async fn a_rule_of_the_file_that_no_apply_could_remove_stops_the_start() {
    let world = World::new().await;
    world.close().await.unwrap();
    assert!(world.fixture.sql("UPDATE facts SET from_file = true WHERE key LIKE 'tuple %'").await > 0);
    assert_eq!(
        code(world.fixture.builder().await.clock(|| crate::support::START).build().await),
        Code::Unavailable
    );
}
