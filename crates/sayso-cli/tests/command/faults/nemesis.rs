//! The faults. Each comes with calls aimed at the moment when it could do most harm, since the
//! load would seldom hit that by chance. Judging their answers is left to the checker.

use std::thread::{self, sleep};
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use sayso::limits::FRESHNESS;

use super::NODES;
use super::calls::{Action, At, Grant, unique};
use super::check::MANY;
use super::cluster::Cluster;
use super::history::{Fault, Kind, Op, Outcome};
use crate::proxy::Link;
use crate::support::{PATIENCE, at_once, within};

/// A node may have to wait out several statements on dead connections, one after another.
const RECOVERY: Duration = Duration::from_secs(90);

/// Stops early if a node does not recover, which the checker then reports.
pub(super) fn run(cluster: &Cluster, rounds: u64, random: &mut StdRng) -> Vec<Fault> {
    let mut faults = Vec::new();
    for _ in 0..rounds {
        let mut kinds = Kind::ALL;
        kinds.shuffle(random);
        for kind in kinds {
            sleep(Duration::from_millis(random.random_range(200..600)));
            let nemesis = Nemesis { cluster, node: random.random_range(0..NODES) };
            let bait = [At::grant_tuple, At::grant_token].map(|grant| nemesis.bait(grant));
            let (began, was_felt) = (cluster.now(), nemesis.inflict(kind, &bait));
            faults.push(Fault { kind, node: nemesis.node, began, ended: cluster.now(), was_felt });
            nemesis.tempt(&bait);
            if at_once(NODES, |node| within(RECOVERY, || works(cluster.at(node)))).contains(&false) {
                return faults;
            }
        }
    }
    // A slow machine needs longer to do enough.
    within(RECOVERY, || {
        sleep(Duration::from_millis(100));
        let calls = cluster.calls.lock().unwrap();
        let successes =
            |op| calls.iter().filter(|call| call.op == op && call.outcome.yes().is_some()).count();
        Op::ALL.into_iter().all(|op| successes(op) >= MANY)
    });
    faults
}

fn works(at: At<'_>) -> bool {
    let runs = |grant| at.evaluate(&grant).yes().is_some() && at.start(&Action::new(&grant, false)).is_some();
    at.grant_tuple().is_some_and(runs)
}

#[track_caller]
fn insist<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let mut made = None;
    within(RECOVERY, || {
        made = attempt();
        made.is_some()
    });
    made.unwrap_or_else(|| panic!("a node in good health would not {what}"))
}

/// A grant that the victim has seen, with actions that only wait for their next step there.
struct Bait {
    grant: Grant,
    /// With its id.
    ready: (Action, String),
    /// With its lease's id.
    leased: (Action, String),
}

struct Nemesis<'a> {
    cluster: &'a Cluster,
    /// The victim.
    node: usize,
}

impl<'a> Nemesis<'a> {
    /// Does the harm and takes its cause away. Tells whether it had its effect.
    fn inflict(&self, kind: Kind, bait: &[Bait; 2]) -> bool {
        match kind {
            Kind::Kill => self.kill(bait),
            Kind::KillAll => self.kill_all(bait),
            Kind::Pause => self.pause(bait),
            Kind::BlackHole => self.cut_off(Link::BlackHole, bait),
            Kind::Reset => self.cut_off(Link::Reset, bait),
            Kind::DatabaseCrash => self.crash_database(bait),
            // A statement can also be one that wrote nothing, having lost a race with the load.
            Kind::LostWrite => within(PATIENCE, || self.lose_write()),
            Kind::LostRevoke => within(PATIENCE, || self.lose_revoke()),
            Kind::LostConsume => within(PATIENCE, || self.lose_consume()),
        }
    }

    fn kill(&self, bait: &[Bait; 2]) -> bool {
        self.cluster.kill(self.node);
        self.revoke(bait);
        let was_down = self.is_silent(self.node, bait);
        self.cluster.restart(self.node);
        was_down
    }

    fn kill_all(&self, bait: &[Bait; 2]) -> bool {
        self.revoke(bait);
        (0..NODES).for_each(|node| self.cluster.kill(node));
        let were_down = (0..NODES).all(|node| self.is_silent(node, bait));
        at_once(NODES, |node| self.cluster.restart(node));
        were_down
    }

    /// The node wakes to requests that were sent after the revoke returned, and has not yet heard of it.
    fn pause(&self, bait: &[Bait; 2]) -> bool {
        self.cluster.signal(self.node, "STOP");
        let paused = self.cluster.now();
        self.revoke(bait);
        thread::scope(|scope| {
            let queued = scope.spawn(|| self.tempt(bait));
            sleep((paused + FRESHNESS).saturating_sub(self.cluster.now()) + Duration::from_millis(500));
            let were_waiting = !queued.is_finished();
            self.cluster.signal(self.node, "CONT");
            were_waiting
        })
    }

    fn cut_off(&self, link: Link, bait: &[Bait; 2]) -> bool {
        self.cluster.proxies[self.node].set(link);
        self.revoke(bait);
        self.tempt(bait);
        let refused = within(2 * FRESHNESS, || self.is_silent(self.node, bait));
        self.cluster.proxies[self.node].set(Link::Up);
        refused
    }

    fn crash_database(&self, bait: &[Bait; 2]) -> bool {
        self.revoke(bait);
        self.cluster.database.crash();
        let refused = within(2 * FRESHNESS, || (0..NODES).all(|node| self.is_silent(node, bait)));
        self.cluster.database.start();
        refused
    }

    fn lose_write(&self) -> bool {
        let grant = Grant::new();
        self.loses(&logged(&grant), |at| at.write(&grant)) && self.comes_to(&grant, true)
    }

    fn lose_revoke(&self) -> bool {
        let grant = insist("grant", || self.victim().grant_tuple());
        let was_lost = self.loses(&logged(&grant), |at| at.revoke(&grant)) && self.comes_to(&grant, false);
        insist("repeat a revoke", || self.victim().revoke(&grant).yes().cloned());
        at_once(NODES, |node| self.cluster.at(node).evaluate(&grant));
        was_lost
    }

    /// The consume was stored if every repeat of it is refused, as the grant stands.
    fn lose_consume(&self) -> bool {
        let ((action, lease), executor) = (self.bait(At::grant_tuple).leased, unique("executor-"));
        let repeat = |next| self.cluster.at(self.node + next).consume(&action, &lease, &unique("executor-"));
        self.loses(&executor, |at| at.consume(&action, &lease, &executor))
            && (0..NODES).all(|next| repeat(next) == Outcome::No)
    }

    /// Whether the database's reply to the call was dropped, and the caller left not knowing.
    fn loses(&self, marker: &str, call: impl FnOnce(At<'_>) -> Outcome) -> bool {
        self.cluster.proxies[self.node].losing_reply(marker, || call(self.victim())) == Some(Outcome::Unknown)
    }

    /// Whether another node shows that a write was stored.
    fn comes_to(&self, grant: &Grant, allowed: bool) -> bool {
        within(FRESHNESS / 6, || self.other().allows(grant) == Some(allowed))
    }

    fn victim(&self) -> At<'a> {
        self.cluster.at(self.node)
    }

    fn other(&self) -> At<'a> {
        self.cluster.at(self.node + 1)
    }

    fn bait(&self, grant: fn(At<'a>) -> Option<Grant>) -> Bait {
        insist("lease an action", || {
            let (at, grant) = (self.victim(), grant(self.victim())?);
            let [ready, leased] = [(); 2].map(|()| Action::new(&grant, false));
            let (id, lease) = (at.request(&ready)?, at.lease(&leased, &at.request(&leased)?)?);
            Some(Bait { grant, ready: (ready, id), leased: (leased, lease) })
        })
    }

    fn revoke(&self, bait: &[Bait; 2]) {
        at_once(2, |which| insist("revoke", || self.other().revoke(&bait[which].grant).yes().cloned()));
    }

    /// Asks the victim for everything that the grants were good for.
    fn tempt(&self, bait: &[Bait; 2]) {
        at_once(8, |number| {
            let (at, Bait { grant, ready, leased }) = (self.victim(), &bait[number % 2]);
            match number / 2 {
                0 => _ = at.evaluate(grant),
                1 => _ = at.lease(&ready.0, &ready.1),
                2 => _ = at.consume(&leased.0, &leased.1, &unique("executor-")),
                _ => _ = at.start(&Action::new(grant, false)),
            }
        });
    }

    /// It asks about the tuple: a token that a node knows to be revoked is refused even then.
    fn is_silent(&self, node: usize, [tuple, _]: &[Bait; 2]) -> bool {
        self.cluster.at(node).evaluate(&tuple.grant) == Outcome::Unknown
    }
}

/// A tuple as the change log's JSON has it. The read that comes before the commit has no quote.
fn logged(grant: &Grant) -> String {
    format!("{}\"", grant.tuple())
}
