//! Random trees of grants, in which no descendant can do what an ancestor cannot.

use sayso::{ActionRequest, Bounds, Code, Grant, Money, dangerously_allow_all};

use super::shop::{child, names, root};
use super::world::World;
use crate::support::{MINUTE, START};

const AGENTS: [&str; 4] = ["lead", "helper", "intern", "bot"];
const WORDS: [&str; 3] = ["a", "b", "c"];

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        usize::try_from((mixed ^ mixed >> 31) % bound as u64).unwrap()
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.below(WORDS.len())]
    }

    fn money(&mut self, most: usize) -> Money {
        Money::new(self.below(most) as u64, if self.below(8) == 0 { "EUR" } else { "USD" })
    }

    /// One dimension is drawn afresh, with no regard for whether that narrows it.
    fn vary(&mut self, mut bounds: Bounds) -> Bounds {
        let words = names(&[self.word(), self.word()]);
        match self.below(6) {
            0 => bounds.scopes = words,
            1 => bounds.effects = words,
            2 => bounds.resource_types = words,
            3 => bounds.resource_ids = (self.below(3) > 0).then_some(words),
            4 => bounds.spend_limit = (self.below(4) > 0).then(|| self.money(400)),
            _ => bounds.expires_at = START + MINUTE * (1 + i64::try_from(self.below(20)).unwrap()),
        }
        bounds
    }

    fn action(&mut self) -> ActionRequest {
        let spend = (self.below(4) > 0).then(|| self.money(60));
        ActionRequest {
            spend,
            ..ActionRequest::new(self.word(), self.word(), self.word()).effect(self.word())
        }
    }
}

/// What the test itself knows of a grant.
struct Node {
    grant: Grant,
    /// Its own place, and those of all above it.
    lineage: Vec<usize>,
    revoked: bool,
    spent: u64,
}

impl Node {
    fn allows(&self, request: &ActionRequest, now: i64) -> bool {
        let bounds = &self.grant.bounds;
        let affords = |spend: &Money| {
            let total = Money::new(self.spent + spend.amount_minor, &spend.currency);
            bounds.spend_limit.as_ref().is_some_and(|most| {
                total.currency == most.currency && total.amount_minor <= most.amount_minor
            })
        };
        !self.revoked
            && now < bounds.expires_at
            && bounds.scopes.contains(&request.action)
            && request.effects.iter().all(|effect| bounds.effects.contains(effect))
            && bounds.resource_types.contains(&request.resource.kind)
            && bounds.resource_ids.as_ref().is_none_or(|ids| ids.contains(&request.resource.id))
            && request.spend.as_ref().is_none_or(affords)
    }
}

async fn grow(world: &World, dice: &mut Dice) -> Vec<Node> {
    let all = Bounds {
        scopes: names(&WORDS),
        effects: names(&WORDS),
        resource_types: names(&WORDS),
        resource_ids: None,
        spend_limit: Some(Money::new(300, "USD")),
        expires_at: START + 15 * MINUTE,
    };
    let grant = world.user("ann").delegate(root("lead", all)).await.unwrap();
    let mut tree = vec![Node { grant, lineage: vec![0], revoked: false, spent: 0 }];
    for _ in 0..24 {
        let parent = &tree[dice.below(tree.len())];
        let bounds = dice.vary(parent.grant.bounds.clone());
        let request = child(&parent.grant.delegation_id, AGENTS[dice.below(AGENTS.len())], bounds);
        match world.agent(&parent.grant.subject_agent_id).delegate(request).await {
            Ok(grant) => {
                let lineage = parent.lineage.iter().copied().chain([tree.len()]).collect();
                tree.push(Node { grant, lineage, revoked: false, spent: 0 });
            }
            Err(error) => assert!(matches!(error.code(), Code::Escalation | Code::DepthExceeded), "{error}"),
        }
    }
    // Before anything is spent or revoked, the bounds alone must nest.
    for _ in 0..200 {
        let (request, now) = (dice.action(), START + MINUTE * i64::try_from(dice.below(20)).unwrap());
        for node in tree.iter().filter(|node| node.allows(&request, now)) {
            assert!(node.lineage.iter().all(|&above| tree[above].allows(&request, now)), "{:?}", node.grant);
        }
    }
    tree
}

#[tokio::test]
async fn an_action_runs_exactly_when_every_grant_above_it_allows_it() {
    let (mut ran, mut refused) = (0, 0);
    for seed in 0..6 {
        let world = World::shop_built("", |builder| builder.policy(dangerously_allow_all)).await;
        let (mut dice, mut now) = (Dice(seed), START);
        let mut tree = grow(&world, &mut dice).await;
        for turn in 0..80 {
            let place = dice.below(tree.len());
            let (grant, lineage) = (tree[place].grant.clone(), tree[place].lineage.clone());
            if turn % 30 == 29 && place > 0 {
                world.user("ann").revoke_delegation(&grant.delegation_id).await.unwrap();
                tree[place].revoked = true;
            }
            let request = dice.action();
            let expected = lineage.iter().all(|&above| tree[above].allows(&request, now));
            let outcome =
                world.starts(&grant.subject_agent_id, request.clone().under(&grant.delegation_id)).await;
            assert_eq!(outcome.is_ok(), expected, "seed {seed}, turn {turn}: {outcome:?} for {request:?}");
            let cents = request.spend.filter(|_| expected).map_or(0, |spend| spend.amount_minor);
            lineage.iter().for_each(|&above| tree[above].spent += cents);
            *(if expected { &mut ran } else { &mut refused }) += 1;
            world.advance(MINUTE / 6);
            now += MINUTE / 6;
        }
        for agent in AGENTS {
            let has_a_part = |&above: &usize| {
                let grant = &tree[above].grant;
                grant.subject_agent_id == agent || grant.issuer_agent_id == agent
            };
            let plain = tree.iter().filter(|node| node.lineage.iter().any(has_a_part));
            let mut plain: Vec<_> = plain.map(|node| (node.grant.depth, &node.grant.delegation_id)).collect();
            plain.sort_unstable();
            for (caller, about) in [(world.agent(agent), None), (world.user("ann"), Some(agent))] {
                let listed = caller.delegations(about).await.unwrap();
                let listed = listed.iter().map(|one| (one.grant.depth, &one.grant.delegation_id));
                assert_eq!(listed.collect::<Vec<_>>(), plain, "seed {seed}, {agent}");
            }
        }
        for node in tree.iter().filter(|node| node.grant.bounds.spend_limit.is_some()) {
            assert_eq!(world.spent(&node.grant.delegation_id).await, node.spent, "seed {seed}");
        }
    }
    assert!(ran > 50 && refused > 50, "{ran} ran and {refused} were refused");
}
