//! The mixed load: for each node, one thread that changes grants, one that evaluates and one that
//! runs actions. They pause between calls, which bounds the history.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{Scope, sleep};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::NODES;
use super::calls::{Action, At, Grant, unique};
use super::cluster::Cluster;
use super::history::Op;
use crate::support::at_once;

/// Calls are about the latest grants, of which about half have just been revoked.
const LATEST: usize = 12;
/// An agent gives up on a node after this, so that the load goes on while one is silent.
const IMPATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Load<'a> {
    cluster: &'a Cluster,
    stopped: AtomicBool,
}

/// The load stops when this is dropped, by a panic too.
pub(super) struct Running<'a>(&'a AtomicBool);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'a> Load<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, stopped: false.into() }
    }

    pub(super) fn start<'s>(&'s self, scope: &'s Scope<'s, '_>, random: &mut StdRng) -> Running<'s> {
        for node in 0..NODES {
            for work in [Self::change_grants, Self::evaluate, Self::run_actions] {
                let mut random = StdRng::seed_from_u64(random.random());
                scope.spawn(move || work(self, node, &mut random));
            }
        }
        Running(&self.stopped)
    }

    /// Asks every node about every grant. The checker knows what each must say.
    pub(super) fn read_back_grants(&self) {
        let grants = self.cluster.grants.lock().unwrap().clone();
        at_once(NODES, |node| grants.iter().all(|grant| self.cluster.at(node).allows(grant).is_some()));
    }

    /// Pauses for about this many milliseconds, and tells whether to go on.
    fn goes_on(&self, pause: u64, random: &mut StdRng) -> bool {
        sleep(Duration::from_millis(random.random_range(0..2 * pause)));
        !self.stopped.load(Ordering::Relaxed)
    }

    fn pick(&self, random: &mut StdRng) -> Option<Grant> {
        self.cluster.grants.lock().unwrap().rchunks(LATEST).next()?.choose(random).cloned()
    }

    fn agent(&self, node: usize) -> At<'_> {
        let mut at = self.cluster.at(node);
        at.patience = IMPATIENCE;
        at
    }

    fn change_grants(&self, node: usize, random: &mut StdRng) {
        let (here, mut doomed) = (self.cluster.at(node), VecDeque::new());
        while self.goes_on(60, random) {
            let grant = if random.random_bool(0.3) { here.grant_token() } else { here.grant_tuple() };
            doomed.extend(grant.filter(|_| random.random_bool(0.8)));
            if doomed.len() > 2 {
                // One that fails is repeated at any node, where it may find nothing left to change.
                let revoker = if random.random_bool(0.7) { node } else { random.random_range(0..NODES) };
                if self.cluster.at(revoker).revoke(&doomed[0]).yes().is_some() {
                    let revoked = doomed.pop_front().unwrap();
                    (1..=NODES).for_each(|next| _ = self.agent(revoker + next).evaluate(&revoked));
                }
            }
        }
    }

    fn evaluate(&self, node: usize, random: &mut StdRng) {
        while self.goes_on(15, random) {
            self.pick(random).map(|grant| self.cluster.at(node).evaluate(&grant));
        }
    }

    fn run_actions(&self, node: usize, random: &mut StdRng) {
        while self.goes_on(40, random) {
            self.pick(random).and_then(|grant| self.cycle(node, &grant, random));
        }
    }

    /// Each step is raced at two or three nodes. Gives `None` where the action goes no further.
    fn cycle(&self, node: usize, grant: &Grant, random: &mut StdRng) -> Option<()> {
        let (needs_approval, is_started) = (random.random_bool(0.5), random.random_bool(0.4));
        let (racers, first) = (random.random_range(2..=NODES), random.random_range(0..NODES));
        let votes = [Op::Approve, if random.random_bool(0.7) { Op::Reject } else { Op::Approve }];
        let (action, at) = (&Action::new(grant, needs_approval), |racer| self.agent(first + racer));

        let id =
            if is_started && !needs_approval { String::new() } else { self.agent(node).request(action)? };
        if needs_approval {
            at_once(2, |racer| at(racer).vote(votes[racer], racer, action, &id));
        }
        let step = |racer| if is_started { at(racer).start(action) } else { at(racer).lease(action, &id) };
        let lease = at_once(racers, step).into_iter().flatten().next()?;
        if !is_started {
            let consumes = at_once(racers, |racer| at(racer).consume(action, &lease, &unique("executor-")));
            consumes.iter().find_map(|outcome| outcome.yes())?;
        }
        at_once(2, |racer| at(racer).receipt(action, &lease));
        Some(())
    }
}
