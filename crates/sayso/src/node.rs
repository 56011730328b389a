//! A running sayso: its store, and the organizations that it holds in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use sayso_policy::{Organization, Subject, User};
use tokio::sync::{Mutex, RwLock};
use tokio::task::JoinHandle;

use crate::action::{Reads, Recent, Waiters};
use crate::audit::Queue;
use crate::clock::Steady;
use crate::follow::Follower;
use crate::metrics::Counters;
use crate::ration::Rations;
use crate::state::{Org, State};
use crate::store::{Commit, Committed, Head, Store};
use crate::tally::Uncounted;
use crate::token::{TokenDigest, Tokens};
use crate::{Builder, Caller, Code, ControlSource, Error, Policy, Result, Retention};

/// Decides, asks, runs once and keeps receipts. A clone is another handle to the same thing.
///
/// Every operation is a [`Caller`]'s. A host that authenticates people and agents itself names them
/// with [`Sayso::agent`] and [`Sayso::user`]; a server passes tokens to [`Sayso::authenticate`].
#[derive(Clone)]
pub struct Sayso {
    pub(crate) node: Arc<Node>,
    pub(crate) org: Arc<Org>,
}

impl fmt::Debug for Sayso {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sayso").field("organization", &self.organization().slug).finish_non_exhaustive()
    }
}

impl Sayso {
    /// Starts from the defaults: an in-memory store, and rules that deny everything.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A sayso that keeps nothing on disk and asks `policy` about every action.
    pub async fn in_memory(policy: impl Policy) -> Result<Self> {
        Self::builder().policy(policy).build().await
    }

    /// Acts as this agent.
    pub fn agent(&self, id: &str) -> Caller {
        Caller::vouched(self, Subject::Agent(id))
    }

    /// Acts as this user.
    pub fn user(&self, id: &str) -> Caller {
        Caller::vouched(self, Subject::User(id))
    }

    /// Acts as the user `admin`.
    pub fn admin(&self) -> Caller {
        self.user(User::ADMIN)
    }

    /// The organization that this handle's callers belong to.
    pub fn organization(&self) -> Organization {
        self.org.current.load().snapshot.organization().clone()
    }

    /// A handle for another organization.
    pub fn within(&self, slug: &str) -> Result<Self> {
        let orgs = self.node.orgs.load();
        let org = orgs.values().find(|org| *org.current.load().snapshot.organization().slug == *slug);
        let org =
            org.ok_or_else(|| Error::new(Code::NotFound, format!("there is no organization `{slug}`")))?;
        Ok(Self { node: Arc::clone(&self.node), org: Arc::clone(org) })
    }

    /// Fails unless it can answer now.
    pub async fn ready(&self) -> Result<()> {
        self.node.check_all_fresh()?;
        self.node.clock.check()?;
        self.node.audit.room().await?;
        Ok(self.node.store.organizations().await.map(drop)?)
    }

    /// Refuses all further calls, stores the audit entries that still wait, tells other nodes not to
    /// wait for this one, and closes the store.
    pub async fn close(&self) -> Result<()> {
        self.node.audit.close();
        let (flushed, ()) = tokio::join!(self.node.audit.flush(), self.node.store_counts());
        self.node.leave().await;
        self.node.stop_tasks();
        self.node.store.close().await;
        flushed
    }
}

pub(crate) struct Node {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) clock: Steady,
    pub(crate) policy: Box<dyn Policy>,
    pub(crate) lease_lifetime: Duration,
    pub(crate) running_time: Duration,
    pub(crate) audience: String,
    pub(crate) delegation_depth: u32,
    pub(crate) sources: Vec<Arc<dyn ControlSource>>,
    pub(crate) source_patience: Duration,
    pub(crate) retention: Retention,
    pub(crate) audit: Arc<Queue>,
    pub(crate) waiters: Waiters,
    pub(crate) recent: Recent,
    pub(crate) reads: Reads,
    /// Told whenever an organization moves to another revision.
    pub(crate) published: tokio::sync::watch::Sender<()>,
    pub(crate) counters: Counters,
    /// Set on a store that several nodes share.
    pub(crate) follower: Option<Follower>,
    /// By number. The first is the one whose admins manage the others.
    pub(crate) orgs: ArcSwap<BTreeMap<i64, Arc<Org>>>,
    /// Where to look for a token. Whether it is live is for that organization's state to say.
    pub(crate) token_homes: ArcSwap<imbl::HashMap<TokenDigest, Arc<Org>>>,
    pub(crate) oauth: crate::oauth::Local,
    pub(crate) rations: Rations,
    /// When the last [`Node::look_again`] that succeeded began.
    pub(crate) looked: Mutex<Option<Instant>>,
    pub(crate) adding_orgs: Mutex<()>,
    pub(crate) tasks: OnceLock<Vec<JoinHandle<()>>>,
}

impl Node {
    /// Catches up with whatever others have written to the store.
    pub(crate) async fn refresh(&self) -> Result<()> {
        for (organization, head) in self.store.organizations().await? {
            self.reach(&organization, head).await?;
        }
        Ok(())
    }

    /// As [`Node::refresh`], for what anyone can set off, such as a wrong token. However many ask, the
    /// store gets one question at a time.
    pub(crate) async fn look_again(&self) -> Result<()> {
        let asked = Some(Instant::now());
        let mut looked = self.looked.lock().await;
        if *looked <= asked {
            self.check_all_fresh()?;
            let began = Instant::now();
            self.refresh().await?;
            *looked = Some(began);
        }
        Ok(())
    }

    /// Brings an organization to `head` or past it.
    pub(crate) async fn reach(&self, organization: &Organization, head: Head) -> Result<()> {
        let known = self.orgs.load().get(&organization.number).cloned();
        match known {
            Some(org) if org.current.load().head == head => Ok(()),
            Some(org) => self.catch_up(&org, &org.gate.write().await).await,
            None => self.add(organization).await,
        }
    }

    async fn add(&self, organization: &Organization) -> Result<()> {
        let (_one_at_a_time, number) = (self.adding_orgs.lock().await, organization.number);
        if !self.orgs.load().contains_key(&number) {
            let state = Arc::new(State::load(&*self.store, organization).await?);
            let org = Arc::new(Org {
                number,
                current: ArcSwap::new(Arc::clone(&state)),
                gate: RwLock::default(),
                uncounted: Uncounted::default(),
                summaries: Default::default(),
            });
            self.index_tokens(&org, &Tokens::default(), &state.tokens);
            self.orgs.rcu(|orgs| {
                orgs.iter()
                    .map(|(n, org)| (*n, Arc::clone(org)))
                    .chain([(number, Arc::clone(&org))])
                    .collect::<BTreeMap<_, _>>()
            });
        }
        Ok(())
    }

    pub(crate) async fn catch_up(&self, org: &Arc<Org>, gate: &Exclusive<'_>) -> Result<()> {
        if let Some(latest) = org.state().latest(&*self.store).await? {
            self.publish(org, latest, gate);
        }
        Ok(())
    }

    pub(crate) fn publish(&self, org: &Arc<Org>, state: State, _: &Exclusive<'_>) {
        let before = org.state();
        self.index_tokens(org, &before.tokens, &state.tokens);
        state.freshness.inherit(&before.freshness);
        org.current.store(Arc::new(state));
        self.published.send_replace(());
        self.follower.iter().for_each(Follower::nudge);
    }

    fn index_tokens(&self, org: &Arc<Org>, before: &Tokens, after: &Tokens) {
        let (new, gone) = (after.beyond(before), before.beyond(after));
        self.token_homes.rcu(|homes| {
            let mut homes = imbl::HashMap::clone(homes);
            for digest in &gone {
                if homes.get(digest).is_some_and(|home| Arc::ptr_eq(home, org)) {
                    homes.remove(digest);
                }
            }
            new.iter().for_each(|digest| _ = homes.entry(*digest).or_insert_with(|| Arc::clone(org)));
            homes
        });
    }

    pub(crate) async fn commit(&self, commit: Commit) -> Result<Committed> {
        self.clock.check()?;
        let committed = self.store.commit(commit).await?;
        if self.audit.grown.receiver_count() > 0 {
            self.audit.grown.send_replace(());
        }
        Ok(committed)
    }

    fn stop_tasks(&self) {
        self.audit.close();
        self.tasks.get().into_iter().flatten().for_each(JoinHandle::abort);
    }
}

/// Proof that an organization's gate is held exclusively.
pub(crate) type Exclusive<'a> = tokio::sync::RwLockWriteGuard<'a, ()>;

impl Drop for Node {
    fn drop(&mut self) {
        self.stop_tasks();
    }
}
