//! Ceilings, limits and kills hold across nodes.

use sayso::{Bounds, Clock, Code, GrantRequest, Money, Result, Sayso, SystemClock};

use super::fixture::Fixture;
use super::nodes::{bot_reads, grant_to, read, write};
use super::together::race;
use crate::support::{DAY, code, document};

const AGENTS: &str = "agents: [{id: lead, capabilities: [delegate.on_behalf]}, {id: bot}]\n";

fn grant(agent: &str, parent: Option<&str>) -> GrantRequest {
    let bounds = Bounds {
        scopes: vec!["read".into()],
        effects: vec!["read".into()],
        resource_types: vec!["customer".into()],
        resource_ids: None,
        spend_limit: Some(Money::new(1000, "USD")),
        expires_at: SystemClock.now() + if parent.is_some() { DAY } else { 2 * DAY },
    };
    let parent_delegation_id = parent.map(Into::into);
    GrantRequest { subject_agent_id: agent.into(), parent_delegation_id, bounds, ..GrantRequest::default() }
}

/// Spends 70 cents: in one step, or in three with the consume on the other node.
async fn spend(nodes: [Sayso; 2], grant: Option<String>, number: usize) -> Result<()> {
    let [here, there] = [number, number + 1].map(|place| nodes[place % 2].agent("bot"));
    let request = sayso::ActionRequest { delegation_id: grant, ..read().spend(70, "USD") };
    if number % 4 < 2 {
        return here.start(request, "worker").await.map(|state| assert!(state.lease.is_some()));
    }
    let lease = here.lease(here.request(request).await?.id()).await?;
    there.consume(&lease.lease_id, "worker").await.map(drop)
}

fn refusals(outcomes: Vec<Result<()>>) -> Vec<Code> {
    outcomes.into_iter().filter_map(|one| Some(one.err()?.code())).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_spenders_on_two_nodes_fill_a_ceiling_and_never_pass_it() {
    let nodes = Fixture::new().await.nodes::<2>().await;
    nodes[0].admin().apply(document(AGENTS)).await.unwrap();
    write(&nodes[0], &grant_to("ann")).await;
    for _ in 0..3 {
        let top = nodes[0].user("ann").delegate(grant("lead", None)).await.unwrap().delegation_id;
        let mut children = Vec::new();
        for node in nodes.iter().cycle().take(3) {
            children.push(node.agent("lead").delegate(grant("bot", Some(&top))).await.unwrap().delegation_id);
        }
        let outcomes =
            race(&nodes, "", |_, _, number| spend(nodes.clone(), Some(children[number % 3].clone()), number));
        assert_eq!(refusals(outcomes.await), [Code::SpendExceeded; 50]);
        let all = nodes[1].admin().delegations(None).await.unwrap();
        let top = all.into_iter().find(|one| one.grant.delegation_id == top).unwrap();
        assert_eq!(top.spent, Some(Money::new(980, "USD")));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_spenders_on_two_nodes_never_pass_a_limit() {
    for (cap, fit) in [("spend: {amountMinor: 1000, currency: USD}", 14), ("calls: 5", 5)] {
        let nodes = Fixture::new().await.nodes::<2>().await;
        let rules = format!("{AGENTS}limits: [{{name: daily, window: 1d, {cap}}}]");
        nodes[0].admin().apply(document(&rules)).await.unwrap();
        let outcomes = race(&nodes, "", |_, _, number| spend(nodes.clone(), None, number)).await;
        assert_eq!(refusals(outcomes), vec![Code::LimitExceeded; 64 - fit]);
    }
}

#[tokio::test]
async fn a_kill_and_a_restore_are_everywhere_on_return() {
    let [a, b] = Fixture::new().await.nodes().await;
    let bot = b.agent("bot");
    let lease = bot.lease(bot.request(read()).await.unwrap().id()).await.unwrap();
    a.admin().kill("bot", "test").await.unwrap();
    assert_eq!(bot_reads(&b).await, Some(false));
    assert_eq!(code(bot.consume(&lease.lease_id, "worker").await), Code::AgentDisabled);
    b.admin().restore("bot", "test").await.unwrap();
    assert_eq!(bot_reads(&a).await, Some(true));
    assert_eq!(code(bot.consume(&lease.lease_id, "worker").await), Code::LeaseExpired);
}
