//! Putting a [`Sayso`] together.

use std::sync::Arc;
use std::time::Duration;

use sayso_policy::Organization;

use crate::audit::{self, Queue};
use crate::clock::{self, Steady};
use crate::follow::Follower;
use crate::node::Node;
use crate::store::{Sqlite, Store};
use crate::{
    Clock, Code, ControlSource, Error, EventSink, Policy, Result, Retention, Rules, Sayso, SystemClock,
    control, limits, ration, retention, tally,
};

/// The parts of a [`Sayso`]. Each has a default.
#[must_use]
pub struct Builder {
    store: Option<Arc<dyn Store>>,
    policy: Box<dyn Policy>,
    clock: Box<dyn Clock>,
    sinks: Vec<Box<dyn EventSink>>,
    organization: Option<String>,
    rename: bool,
    trust_clock: bool,
    lease_lifetime: Duration,
    running_time: Duration,
    audience: String,
    delegation_depth: u32,
    sources: Vec<Arc<dyn ControlSource>>,
    source_patience: Duration,
    retention: Retention,
    agent_storage: Option<u64>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            store: None,
            policy: Box::new(Rules),
            clock: Box::new(SystemClock),
            sinks: Vec::new(),
            organization: None,
            rename: false,
            trust_clock: false,
            lease_lifetime: limits::LEASE,
            running_time: limits::RUNNING,
            audience: "sayso".into(),
            delegation_depth: limits::DELEGATION_DEPTH,
            sources: control::built_in(),
            source_patience: limits::SOURCE_PATIENCE,
            retention: Retention::default(),
            agent_storage: None,
        }
    }
}

impl Builder {
    /// Where state is kept. By default it is in memory, and gone with the process.
    pub fn store(self, store: impl Store) -> Self {
        self.boxed_store(Box::new(store))
    }

    /// As [`Builder::store`], for a store that is chosen at run time.
    pub fn boxed_store(self, store: Box<dyn Store>) -> Self {
        Self { store: Some(store.into()), ..self }
    }

    /// What decides actions. By default it is [`Rules`], which deny everything until some are applied.
    pub fn policy(self, policy: impl Policy) -> Self {
        Self { policy: Box::new(policy), ..self }
    }

    /// What tells the time. If it goes back, sayso counts on from the latest time that it gave.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// Starts from the clock's time even if the store has later records, as it does after a run on a
    /// clock that was ahead. What expired only by that clock is live again.
    pub fn dangerously_trust_clock(self) -> Self {
        Self { trust_clock: true, ..self }
    }

    /// Adds a receiver of events.
    pub fn sink(mut self, sink: impl EventSink) -> Self {
        self.sinks.push(Box::new(sink));
        self
    }

    /// Names the store's first organization. A store whose first has another name is refused.
    pub fn organization(self, slug: &str) -> Self {
        Self { organization: Some(slug.into()), ..self }
    }

    /// Gives the store's first organization this name, whatever name it had.
    pub fn rename_organization(self, slug: &str) -> Self {
        Self { rename: true, ..self.organization(slug) }
    }

    /// How long a lease may wait to be consumed. One minute by default.
    pub fn lease_lifetime(self, lease_lifetime: Duration) -> Self {
        Self { lease_lifetime, ..self }
    }

    /// How long a consumed action with no receipt reads as running, and not as unknown. 15 minutes by default.
    pub fn running_time(self, running_time: Duration) -> Self {
        Self { running_time, ..self }
    }

    /// This server's name in grants and handoffs, usually its URL. By default it is `sayso`.
    pub fn audience(self, audience: &str) -> Self {
        Self { audience: audience.into(), ..self }
    }

    /// How many times a grant may be passed on. 8 by default.
    pub fn delegation_depth(self, delegation_depth: u32) -> Self {
        Self { delegation_depth, ..self }
    }

    /// Adds to what an inventory lists and a kill cleans up.
    pub fn source(mut self, source: impl ControlSource) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// How long a kill or an inventory waits for a source. 5 seconds by default.
    pub fn source_patience(self, source_patience: Duration) -> Self {
        Self { source_patience, ..self }
    }

    /// How long records are kept. Every node of a deployment should have the same.
    pub fn retention(self, retention: Retention) -> Self {
        Self { retention, ..self }
    }

    /// How many bytes one agent may add to the store in a day, through this node. By default that is an
    /// eighth of the free disk, or 16 GiB on a store that cannot see its disk.
    pub fn agent_storage(self, bytes: u64) -> Self {
        Self { agent_storage: Some(bytes), ..self }
    }

    /// Opens the store and reads its rules into memory. It needs a Tokio runtime.
    pub async fn build(self) -> Result<Sayso> {
        crate::oauth::choose_cryptography();
        let store = match self.store {
            Some(store) => store,
            None => Arc::new(Sqlite::in_memory()?),
        };
        let first = first_organization(&*store, self.organization.as_deref(), self.rename).await?;
        let latest_record = clock::latest_record(&*store).await?.filter(|_| !self.trust_clock);
        let clock = match Steady::new(self.clock, latest_record) {
            Ok(clock) => clock,
            Err(behind) => {
                store.close().await;
                return Err(behind);
            }
        };
        let (waiters, recent, counters, orgs, token_homes, adding_orgs, tasks) = Default::default();
        let (audit, follower) = (Queue::start(Arc::clone(&store)), store.cluster().map(|_| Follower::new()));
        let node = Arc::new(Node {
            store,
            clock,
            policy: self.policy,
            lease_lifetime: self.lease_lifetime,
            running_time: self.running_time,
            audience: self.audience,
            delegation_depth: self.delegation_depth,
            sources: self.sources,
            source_patience: self.source_patience,
            retention: self.retention,
            audit,
            waiters,
            recent,
            reads: Default::default(),
            published: tokio::sync::watch::Sender::new(()),
            counters,
            follower,
            orgs,
            token_homes,
            oauth: Default::default(),
            rations: ration::Rations::new(self.agent_storage),
            looked: Default::default(),
            adding_orgs,
            tasks,
        });
        node.become_current().await?;
        let mut tasks = node.keep_current();
        tasks.push(tokio::spawn(retention::run(Arc::downgrade(&node), self.retention, latest_record)));
        tasks.push(tokio::spawn(clock::tick(Arc::downgrade(&node))));
        tasks.push(tokio::spawn(ration::run(Arc::downgrade(&node))));
        tasks.push(tokio::spawn(tally::run(Arc::downgrade(&node))));
        for sink in self.sinks {
            tasks.push(audit::follow(Arc::clone(&node.store), &node.audit, sink).await?);
        }
        _ = node.tasks.set(tasks);
        let org = node.orgs.load().get(&first.number).cloned().ok_or_else(lost)?;
        Ok(Sayso { node, org })
    }
}

async fn first_organization(store: &dyn Store, wanted: Option<&str>, rename: bool) -> Result<Organization> {
    wanted.map(Organization::check_slug).transpose()?;
    let mut all = store.organizations().await?;
    if all.is_empty() {
        store.create_organization(wanted.unwrap_or(Organization::DEFAULT)).await?;
        all = store.organizations().await?;
    }
    let (first, _) = all.first().ok_or_else(lost)?;
    match wanted.filter(|wanted| **wanted != *first.slug) {
        None => {}
        Some(wanted) if rename && all.iter().all(|(other, _)| *other.slug != *wanted) => {
            store.rename_organization(first.number, wanted).await?;
        }
        Some(wanted) => {
            let message =
                format!("the stored data belongs to the organization `{}`, not `{wanted}`", first.slug);
            return Err(Error::new(Code::AlreadyExists, message));
        }
    }
    Ok(first.clone())
}

fn lost() -> Error {
    Error::new(Code::Unavailable, "the store lost an organization that it had just reported")
}
