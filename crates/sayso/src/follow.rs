//! Several nodes on one store, where revoked means now and decisions still come from memory.
//!
//! A node *beats*: it notes the time, writes its row in the store, and then reads the revisions. A
//! state that matches what it read has every change committed before that time, and may be answered
//! from until [`limits::FRESHNESS`] after it. Past that the node refuses.
//!
//! A writer commits, and then waits until every listed node reports the new revision, or until
//! `FRESHNESS` has passed. Either way no node still answers without the change:
//!
//! - A listed node that stays silent has a proof from before the commit, which runs out in that time.
//! - A node that is not listed writes its row before it reads the revisions. The writer read the
//!   list after its commit and did not find that row, so that node's read finds the commit.
//! - A row is removed only by its own node once it has stopped answering, or by one that has watched
//!   it make no beat for `FRESHNESS`.
//!
//! Each node times only itself, so the nodes' clocks need not agree.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use sayso_policy::Organization;
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use crate::node::Node;
use crate::state::{Moment, Org, State, random_number};
use crate::store::{Cluster, Head, Notice, Revision};
use crate::{Code, Error, Result, limits};

/// Several beats fit in one `FRESHNESS`, so a slow one does not stop a node.
const BEAT: Duration = Duration::from_millis(400);

pub(crate) struct Follower {
    id: i64,
    nudged: Arc<Notify>,
    /// Cleared before the node's row is removed.
    answering: AtomicBool,
    rounds: Mutex<Rounds>,
}

#[derive(Default)]
struct Rounds {
    /// When the last beat began, and what it reported.
    beat: Option<(Moment, BTreeMap<i64, Head>)>,
    /// By organization, so that one that must be loaded again holds up no other.
    catching_up: HashMap<i64, JoinHandle<()>>,
    /// Each other node's latest beat, and when it was first seen.
    heard: HashMap<i64, (i64, Instant)>,
}

impl Follower {
    pub(crate) fn new() -> Self {
        Self { id: random_number(), nudged: Arc::default(), answering: true.into(), rounds: Mutex::default() }
    }

    /// Starts a round soon.
    pub(crate) fn nudge(&self) {
        self.nudged.notify_one();
    }
}

impl Node {
    fn cluster(&self) -> Option<(&Follower, &dyn Cluster)> {
        self.follower.as_ref().zip(self.store.cluster())
    }

    pub(crate) fn check_fresh(&self, state: &State) -> Result<()> {
        match &self.follower {
            Some(follower) if !(state.freshness.holds() && follower.answering.load(Ordering::SeqCst)) => {
                Err(Error::new(
                    Code::Unavailable,
                    "this node cannot prove that its rules are current; try another, or try again",
                ))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_all_fresh(&self) -> Result<()> {
        self.orgs.load().values().try_for_each(|org| self.check_fresh(&org.current.load()))
    }

    /// Catches up with the store, and returns once every organization may be answered for.
    pub(crate) async fn become_current(self: &Arc<Self>) -> Result<()> {
        self.refresh().await?;
        while self.check_all_fresh().is_err() && !self.audit.is_closed() {
            self.round().await?;
            self.refresh().await?;
        }
        Ok(())
    }

    /// Starts the tasks that keep a current node so.
    pub(crate) fn keep_current(self: &Arc<Self>) -> Vec<JoinHandle<()>> {
        let Some((follower, _)) = self.cluster() else { return Vec::new() };
        let (node, store, nudged) =
            (Arc::downgrade(self), Arc::clone(&self.store), Arc::clone(&follower.nudged));
        let listen = async move {
            while let Some(cluster) = store.cluster() {
                match (cluster.notice().await, node.upgrade()) {
                    (Notice::Action { org, id }, Some(node)) => node.waiters.wake(org, &id),
                    _ => nudged.notify_one(),
                }
            }
        };
        vec![tokio::spawn(listen), tokio::spawn(follow(Arc::downgrade(self), Arc::clone(&follower.nudged)))]
    }

    /// Stops answering, and then spares writers the wait for this node.
    pub(crate) async fn leave(&self) {
        let Some((follower, cluster)) = self.cluster() else { return };
        follower.answering.store(false, Ordering::SeqCst);
        let leave = async {
            let _no_beat_in_flight = follower.rounds.lock().await;
            cluster.forget(follower.id, None).await
        };
        _ = timeout(limits::FRESHNESS, leave).await;
    }

    /// Returns once no other node answers without this revision, which is committed.
    pub(crate) async fn settle(&self, org: i64, revision: Revision) {
        let Some((follower, cluster)) = self.cluster() else { return };
        let all_report_it = async {
            for pause in (0..).map(|round: u64| Duration::from_millis((round / 4 + 1).min(50))) {
                let has_it = |applied: &BTreeMap<_, _>| applied.get(&org).is_some_and(|&has| has >= revision);
                let peers = cluster.peers().await;
                if peers.is_ok_and(|peers| {
                    peers.iter().all(|peer| peer.node == follower.id || has_it(&peer.applied))
                }) {
                    break;
                }
                sleep(pause).await;
            }
        };
        _ = timeout(limits::FRESHNESS, all_report_it).await;
    }

    async fn round(self: &Arc<Self>) -> Result<()> {
        let Some((follower, cluster)) = self.cluster() else { return Ok(()) };
        let mut rounds = follower.rounds.lock().await;
        if !follower.answering.load(Ordering::SeqCst) {
            return Ok(());
        }
        let known = self.orgs.load_full();
        // Not one that has yet to be proved: its creator would return while this node still refused it.
        let states = known.values().map(|org| (org.number, org.state()));
        let proved = states.filter(|(_, state)| state.freshness.age().is_some());
        let applied = proved.map(|(number, state)| (number, state.head)).collect();
        let (began, is_due) = match &rounds.beat {
            Some((began, reported)) if began.elapsed() < BEAT && *reported == applied => (*began, false),
            _ => (Moment::now(), true),
        };
        if is_due {
            cluster.beat(follower.id, &applied).await?;
            rounds.beat = Some((began, applied));
        }
        let stored = self.store.organizations().await?;
        self.drop_the_lost(&known, &stored);
        for (organization, head) in stored {
            let state = self.orgs.load().get(&organization.number).map(|org| org.state());
            match state.filter(|state| state.head == head) {
                Some(state) => {
                    if state.freshness.age().is_none() {
                        follower.nudge();
                    }
                    state.freshness.prove(began);
                }
                None if rounds
                    .catching_up
                    .get(&organization.number)
                    .is_some_and(|task| !task.is_finished()) => {}
                None => {
                    let number = organization.number;
                    rounds.catching_up.insert(
                        number,
                        tokio::spawn(Arc::clone(self).reach_and_prove(organization, head, began)),
                    );
                }
            }
        }
        if is_due {
            rounds.forget_the_silent(cluster, follower.id).await?;
        }
        Ok(())
    }

    /// A restore can take an organization away, and its number can then go to another. Kept, it would
    /// hold this node unready for ever, or lend its name to the other's data. `known` is from before
    /// `stored` was read, so none of them is merely new.
    fn drop_the_lost(&self, known: &BTreeMap<i64, Arc<Org>>, stored: &[(Organization, Head)]) {
        let slugs: HashMap<_, _> = stored.iter().map(|(org, _)| (org.number, &org.slug)).collect();
        let is_lost = |org: &&Arc<Org>| {
            slugs.get(&org.number) != Some(&&org.current.load().snapshot.organization().slug)
        };
        // The first is always there, and may have been renamed.
        for lost in known.values().skip(1).filter(is_lost) {
            self.token_homes.rcu(|homes| {
                let mut homes = imbl::HashMap::clone(homes);
                homes.retain(|_, home| !Arc::ptr_eq(home, lost));
                homes
            });
            self.orgs.rcu(|orgs| {
                let mut orgs = BTreeMap::clone(orgs);
                orgs.remove(&lost.number);
                orgs
            });
        }
    }

    async fn reach_and_prove(self: Arc<Self>, organization: Organization, head: Head, began: Moment) {
        let reached = async {
            // Another task may be adding it, from a read that is older than `head`.
            if !self.orgs.load().contains_key(&organization.number) {
                self.reach(&organization, head).await?;
            }
            self.reach(&organization, head).await
        };
        match reached.await {
            Ok(()) => {
                self.orgs
                    .load()
                    .get(&organization.number)
                    .inspect(|org| org.current.load().freshness.prove(began));
                self.follower.iter().for_each(Follower::nudge);
            }
            Err(error) => tracing::warn!(
                org = &*organization.slug,
                error = &error as &dyn std::error::Error,
                "cannot catch up"
            ),
        }
    }
}

impl Rounds {
    async fn forget_the_silent(&mut self, cluster: &dyn Cluster, own: i64) -> Result<()> {
        let (peers, before) = (cluster.peers().await?, std::mem::take(&mut self.heard));
        for peer in peers.into_iter().filter(|peer| peer.node != own) {
            let since = before
                .get(&peer.node)
                .filter(|(beat, _)| *beat == peer.beat)
                .map_or_else(Instant::now, |(_, since)| *since);
            self.heard.insert(peer.node, (peer.beat, since));
            if since.elapsed() >= limits::FRESHNESS {
                cluster.forget(peer.node, Some(peer.beat)).await?;
            }
        }
        Ok(())
    }
}

async fn follow(node: Weak<Node>, nudged: Arc<Notify>) {
    let mut was_well = true;
    while let Some(node) = node.upgrade() {
        // A round that takes longer proves nothing, and is probably on a dead connection.
        let round = timeout(limits::FRESHNESS, node.round()).await;
        let round =
            round.unwrap_or_else(|silence| Err(Error::unavailable("the store does not answer", silence)));
        match (&round, std::mem::replace(&mut was_well, round.is_ok())) {
            (Err(error), true) => {
                tracing::error!(error = error as &dyn std::error::Error, "lost touch with the store")
            }
            (Ok(()), false) => tracing::info!("in touch with the store again"),
            _ => {}
        }
        drop(node);
        _ = timeout(BEAT, nudged.notified()).await;
    }
}
