//! Ask's audit ids and budgets, which depend on the store.

use std::collections::BTreeSet;
use std::time::Duration;

use sayso::Code;
use tokio::task::JoinSet;

use super::faulty::Fault;
use super::world::World;
use crate::support::{MINUTE, code};

const RULES: &str = "
agents:
  - {id: bot, capabilities: ['doc.*']}
  - {id: thrifty, capabilities: ['doc.*'], budgetPolicy: {max_api_calls_per_hour: 5}}
";

#[tokio::test]
async fn each_of_many_asks_at_once_is_told_the_id_of_its_own_entry() {
    let world = World::empty().await;
    world.apply(RULES).await;
    let mut asks = JoinSet::new();
    for number in 0..60 {
        let (bot, action) = (world.bot(), format!("{}.v{number}", ["doc", "vault"][number % 2]));
        // Its deny waits in the same queue, with nobody to tell.
        assert!(!world.allows("agent:bot read vault:1").await);
        asks.spawn(async move { (bot.ask(&action, None).await.unwrap(), action) });
    }
    let mut ids = BTreeSet::new();
    for ((asked, id), action) in asks.join_all().await {
        let entry = world.admin().audit_entry(id).await.unwrap();
        assert_eq!(entry.context["action"], action);
        assert_eq!(asked.is_allowed(), action.starts_with("doc"));
        assert_eq!(entry.event_type == "agent.ask_allowed", asked.is_allowed());
        ids.insert(id);
    }
    assert_eq!(ids.len(), 60);
}

#[tokio::test]
async fn an_ask_that_cannot_be_recorded_is_not_answered() {
    let world = World::empty().await;
    world.apply(RULES).await;
    world.faults.set(Fault::Fail);
    assert_eq!(code(world.bot().ask("doc.read", None).await), Code::Unavailable);
    world.faults.set(Fault::None);
    assert!(world.bot().ask("doc.read", None).await.unwrap().0.is_allowed());
}

#[tokio::test]
async fn a_budget_holds_against_a_race_and_a_restart_until_the_hour_ends() {
    let world = World::empty().await;
    world.apply(RULES).await;
    world.advance(45 * MINUTE);
    let asks =
        (0..20).map(|_| world.agent("thrifty")).map(|agent| async move { agent.ask("doc.read", None).await });
    let answers = asks.collect::<JoinSet<_>>().join_all().await;
    assert_eq!(answers.iter().flatten().count(), 5);

    let world = world.reopen().await;
    let thrifty = world.agent("thrifty");
    let refused = thrifty.ask("doc.read", None).await.unwrap_err();
    assert_eq!(
        (refused.code(), refused.retry_after()),
        (Code::BudgetExceeded, Some(Duration::from_secs(900)))
    );
    assert_eq!(thrifty.budget().await.unwrap().unwrap().api_calls_this_hour, Some(5));
    assert!(world.bot().ask("doc.read", None).await.is_ok());

    world.advance(15 * MINUTE);
    assert!(thrifty.ask("doc.read", None).await.is_ok());
    assert_eq!(thrifty.budget().await.unwrap().unwrap().api_calls_this_hour, Some(1));
}
