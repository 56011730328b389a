//! A grant's `spendLimit` is a total for it and all below it.

use sayso::policy::json::MAX_INTEGER;
use sayso::store::{Purge, Store};
use sayso::{Code, Headroom, Report, Status, backup};
use tokio::task::JoinSet;

use super::fixture::Fixture;
use super::shop::{bounds, buy, child, cost, issue, root, view};
use super::world::World;
use crate::support::{MINUTE, START, code};

#[tokio::test]
async fn a_ceiling_is_a_total_over_all_actions_and_children_and_outlasts_a_restart() {
    let world = World::shop("").await;
    let [top, middle, bottom] = world.chain(1000).await;
    let sibling = issue(world.agent("lead"), child(&top, "bot", bounds(1000))).await;
    world.starts("intern", buy(300).under(&bottom)).await.unwrap();
    world.starts("helper", buy(200).under(&middle)).await.unwrap();
    world.starts("bot", buy(400).under(&sibling)).await.unwrap();
    for (grant, spent) in [(&top, 900), (&middle, 500), (&bottom, 300), (&sibling, 400)] {
        assert_eq!(world.spent(grant).await, spent);
    }

    world.user("ann").revoke_delegation(&sibling).await.unwrap();
    world.advance(600 * MINUTE);
    let world = world.reopen().await;
    let error = world.agent("intern").start(buy(101).under(&bottom), "worker").await.unwrap_err();
    let left = Headroom { remaining: 100, currency: Some("USD".into()), frees_at: None };
    assert_eq!((error.code(), error.headroom()), (Code::SpendExceeded, Some(&left)));
    assert_eq!(world.spent(&bottom).await, 300, "a refusal charges no grant of the chain");
    world.starts("intern", buy(100).under(&bottom)).await.unwrap();
    assert_eq!(world.starts("lead", buy(1).under(&top)).await, Err(Code::SpendExceeded));
    world.starts("lead", view().under(&top)).await.unwrap();
}

#[tokio::test]
async fn a_lease_reserves_until_it_lapses_or_its_action_is_rejected() {
    let world = World::shop("").await;
    let ([top, _, bottom], intern) = (world.chain(1000).await, world.agent("intern"));
    let (first, lapsed) = world.reserves("intern", buy(700).under(&bottom)).await;
    let second = world.asks("intern", buy(700).under(&bottom), Status::Ready).await;
    let error = intern.lease(&second).await.unwrap_err();
    assert_eq!(
        error.headroom().map(|left| (left.remaining, left.frees_at)),
        Some((300, Some(START + MINUTE)))
    );

    world.advance(MINUTE);
    assert_eq!(world.spent(&top).await, 0);
    intern.lease(&second).await.unwrap();
    assert_eq!(code(intern.consume(&lapsed, "worker").await), Code::LeaseExpired);
    assert_eq!(code(intern.lease(&first).await), Code::SpendExceeded);

    world.admin().reject(&second, "no").await.unwrap();
    let lease = intern.lease(&first).await.unwrap();
    intern.consume(&lease.lease_id, "worker").await.unwrap();
    world.advance(60 * MINUTE);
    assert_eq!((world.status(&first).await, world.spent(&top).await), (Status::Unknown, 700));
}

#[tokio::test]
async fn a_reservation_that_a_faster_clock_gave_away_is_not_consumed() {
    let world = World::shop("").await;
    let [top, ..] = world.chain(1000).await;
    let (_, lease) = world.reserves("lead", buy(700).under(&top)).await;
    world.advance(MINUTE);
    world.starts("lead", buy(700).under(&top)).await.unwrap();
    world.advance(-1);
    let world = world.rebuilt(sayso::Builder::dangerously_trust_clock).await;
    assert_eq!(code(world.agent("lead").consume(&lease, "worker").await), Code::SpendExceeded);
}

#[tokio::test]
async fn a_receipt_raises_a_charge_and_only_an_outsiders_lowers_it() {
    let world = World::shop("").await;
    world.write(&["permission:actions.execute#grantee@agent:lead"]).await;
    for (reporter, report, expected) in [
        ("intern", cost(1), 500),
        ("lead", cost(1), 500),
        ("runner", cost(1), 1),
        ("runner", cost(0), 0),
        ("runner", Report::failed("no answer"), 500),
        ("runner", Report::succeeded(&1).cost(1, "EUR"), 500),
        ("intern", cost(900).cost(600, "USD"), 1500),
    ] {
        let [top, _, bottom] = world.chain(1000).await;
        let lease = world.starts("intern", buy(500).under(&bottom)).await.unwrap();
        for _ in 0..2 {
            world.agent(reporter).complete(&lease, report.clone()).await.unwrap();
            assert_eq!([world.spent(&top).await, world.spent(&bottom).await], [expected; 2], "{report:?}");
        }
        assert_eq!(world.starts("lead", buy(1).under(&top)).await.is_ok(), expected < 1000);
    }
}

#[tokio::test]
async fn the_cost_of_an_action_that_stated_no_spend_is_charged() {
    let world = World::shop("").await;
    let [top, _, bottom] = world.chain(1000).await;
    let lease = world.starts("intern", view().under(&bottom)).await.unwrap();
    assert!(world.agent("intern").complete(&lease, cost(40)).await.unwrap().overrun);
    assert_eq!(world.spent(&top).await, 40);
}

#[tokio::test]
async fn no_number_of_overruns_overflows_a_total() {
    let world = World::shop("").await;
    let top = issue(world.user("ann"), root("lead", bounds(1000))).await;
    let overrun = |_| {
        let (lead, request) = (world.agent("lead"), view().under(&top));
        async move {
            let lease = lead.start(request, "worker").await.unwrap().lease.unwrap();
            lead.complete(&lease.lease_id, cost(MAX_INTEGER)).await.unwrap();
        }
    };
    for _ in 0..17 {
        (0..64).map(overrun).collect::<JoinSet<_>>().join_all().await;
    }
    assert!(world.spent(&top).await > MAX_INTEGER);
    assert_eq!(world.starts("lead", buy(1).under(&top)).await, Err(Code::SpendExceeded));
}

#[tokio::test]
async fn a_key_used_again_after_its_action_was_removed_is_charged_again() {
    let world = World::shop("").await;
    let [top, ..] = world.chain(1000).await;
    let request = || buy(600).under(&top).idempotency_key("order-1");
    let first = world.agent("lead").start(request(), "worker").await.unwrap();
    world.close().await.unwrap();
    let store = world.fixture.store().await;
    store.purge(world.organization().number, Purge::Actions(vec![first.id().into()])).await.unwrap();
    store.close().await;

    let world = world.reopen().await;
    world.advance(MINUTE);
    assert_eq!(world.starts("lead", request()).await, Err(Code::SpendExceeded));
    assert_eq!(world.spent(&top).await, 600);
}

#[tokio::test]
async fn a_backup_keeps_what_was_spent_and_reserved_and_who_was_killed() {
    let world = World::shop("").await;
    let [top, _, bottom] = world.chain(1000).await;
    world.starts("lead", buy(600).under(&top)).await.unwrap();
    let (_, lease) = world.reserves("intern", buy(300).under(&bottom)).await;
    world.admin().kill("bot", "test").await.unwrap();
    world.close().await.unwrap();

    let (file, copy) = (tempfile::NamedTempFile::new().unwrap(), Fixture::new().await);
    let (from, to) = (world.fixture.store().await, copy.store().await);
    backup::write(&from, file.reopen().unwrap()).await.unwrap();
    backup::restore(&to, std::io::BufReader::new(file.reopen().unwrap())).await.unwrap();
    let restored = sayso::Sayso::builder().store(to).clock(|| START).build().await.unwrap();

    let error = restored.agent("lead").start(buy(101).under(&top), "worker").await.unwrap_err();
    assert_eq!(error.headroom().unwrap().remaining, 100);
    restored.agent("intern").consume(&lease, "worker").await.unwrap();
    assert_eq!(code(restored.agent("bot").request(view()).await), Code::AgentDisabled);
}

#[tokio::test]
async fn a_simulation_reads_the_budget_and_reserves_nothing() {
    let world = World::shop("").await;
    let ([top, ..], lead) = (world.chain(1000).await, world.agent("lead"));
    world.starts("lead", buy(600).under(&top)).await.unwrap();
    assert!(lead.simulate(buy(400).under(&top)).await.unwrap().would_execute);
    let over = lead.simulate(buy(401).under(&top)).await.unwrap();
    assert_eq!((over.would_execute, over.decision.reason()), (false, Some("spend_exceeded")));
    assert_eq!((world.spent(&top).await, world.stored_actions().await), (600, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_spenders_fill_a_ceiling_and_never_pass_it() {
    let world = World::shop("").await;
    let chain = world.chain(1000).await;
    let spenders =
        ["lead", "helper", "intern"].into_iter().zip(&chain).cycle().take(64).map(|(agent, grant)| {
            let (agent, request) = (world.agent(agent), buy(70).under(grant));
            async move { agent.start(request, "worker").await }
        });
    let outcomes = spenders.collect::<JoinSet<_>>().join_all().await;
    let refusals: Vec<_> = outcomes.into_iter().filter_map(|one| Some(one.err()?.code())).collect();
    assert_eq!(refusals, [Code::SpendExceeded; 50]);
    assert_eq!(world.spent(&chain[0]).await, 980);
}
