//! Everything that one organization's decisions depend on, at one moment.

use std::sync::Arc;

use crate::facts::{Record, check_label};
use crate::graph::Graph;
use crate::mcp::{CompiledServer, KeptPin};
use crate::overlay::Overlays;
use crate::permissions::{PERMISSION, Permissions};
use crate::policy::{PolicyIndex, Rule};
use crate::users::Aliases;
use crate::{
    Agent, Destination, Fact, Issuer, KillSwitch, Limit, Model, Origin, Policy, Problem, Resource, Settings,
    Slug, Subject, Tuple, User, canonical,
};

/// Whose snapshot it is. Policies read these as `subject.orgId` and `subject.tenantId`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Organization {
    /// The name in URLs and policy files.
    pub slug: Arc<str>,
    /// The number that its store gave it.
    pub number: i64,
}

impl Organization {
    /// The slug of an organization that nobody named.
    pub const DEFAULT: &str = "default";

    /// Checks that a slug is safe in a URL and reads only one way.
    pub fn check_slug(slug: &str) -> Result<(), Problem> {
        let plain = slug.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        if plain && (1..=63).contains(&slug.len()) && !slug.starts_with('-') {
            return Ok(());
        }
        Err(Problem::new(format!("`{slug}` is not an organization's name"))
            .help("use up to 63 lower-case letters, digits, `-` and `_`"))
    }
}

impl Default for Organization {
    fn default() -> Self {
        Self { slug: Self::DEFAULT.into(), number: 1 }
    }
}

/// One organization's model, tuples, agents, users, roles and policies.
///
/// A snapshot never changes, so questions take no lock. [`Snapshot::edit`] makes the next one, which
/// shares all that it does not change. The default is empty and denies everything.
#[derive(Clone, Debug)]
pub struct Snapshot {
    organization: Organization,
    pub(crate) graph: Graph,
    pub(crate) permissions: Permissions,
    pub(crate) roles: imbl::OrdMap<String, Arc<[Slug]>>,
    pub(crate) rules: imbl::OrdMap<String, Arc<Rule>>,
    pub(crate) index: Arc<PolicyIndex>,
    pub(crate) limits: imbl::OrdMap<String, (Arc<Limit>, Arc<Rule>)>,
    pub(crate) limit_index: Arc<PolicyIndex>,
    pub(crate) servers: imbl::OrdMap<String, Arc<CompiledServer>>,
    /// By `<server>/<tool>`.
    pub(crate) pins: imbl::OrdMap<String, Arc<KeptPin>>,
    /// By agent. The organization's is under the empty id.
    kills: imbl::OrdMap<String, KillSwitch>,
    issuers: imbl::OrdMap<String, Arc<Issuer>>,
    destinations: imbl::OrdMap<String, Destination>,
    pub(crate) overlays: Overlays,
    pub(crate) aliases: Aliases,
    settings: Arc<Settings>,
    origin: Option<Arc<Origin>>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self::new(Organization::default())
    }
}

impl Snapshot {
    /// An empty snapshot.
    pub fn new(organization: Organization) -> Self {
        let (graph, permissions, roles, rules, index, limits, limit_index, kills, settings) =
            Default::default();
        Self {
            organization,
            graph,
            permissions,
            roles,
            rules,
            index,
            limits,
            limit_index,
            kills,
            overlays: Overlays::new(),
            aliases: Aliases::new(),
            settings,
            issuers: imbl::OrdMap::new(),
            destinations: imbl::OrdMap::new(),
            origin: None,
            servers: imbl::OrdMap::new(),
            pins: imbl::OrdMap::new(),
        }
        .edit()
        .finish()
    }

    /// Starts the next snapshot. This one stays as it is.
    pub fn edit(&self) -> Editor {
        Editor { next: self.clone(), rules_changed: false }
    }

    /// This snapshot with more tuples, for one request. They add to the stored ones and hide none.
    ///
    /// Tuples grant access, so take them only from a caller who could write them.
    pub fn with_tuples(&self, tuples: &[Tuple]) -> Result<Self, Problem> {
        let mut editor = self.edit();
        for (at, tuple) in tuples.iter().enumerate() {
            self.model().check_tuple(tuple).map_err(|problem| problem.within(at))?;
            editor.next.graph.add(tuple);
            editor.note_permission(tuple);
        }
        Ok(editor.finish())
    }

    /// Whose it is.
    pub fn organization(&self) -> &Organization {
        &self.organization
    }

    /// The model in force.
    pub fn model(&self) -> &Model {
        self.graph.model()
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The policy file in force.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_deref()
    }

    /// A registered agent.
    pub fn agent(&self, id: &str) -> Option<&Agent> {
        if let Some(Record::Agent(agent)) = self.record(Subject::Agent(id)) { Some(agent) } else { None }
    }

    /// A registered user.
    pub fn user(&self, id: &str) -> Option<&User> {
        if let Some(Record::User(user)) = self.record(Subject::User(id)) { Some(user) } else { None }
    }

    fn record(&self, subject: Subject<'_>) -> Option<&Record> {
        self.graph.node(subject.kind(), subject.id())?.record.as_deref()
    }

    pub(crate) fn records(&self, kind: &str) -> impl Iterator<Item = &Record> + use<'_> {
        self.graph.objects(kind, "").filter_map(|node| node.record.as_deref())
    }

    /// Whether this user administers the organization.
    pub fn is_admin(&self, user: &str) -> bool {
        user == User::ADMIN || self.user(user).is_some_and(|user| user.admin)
    }

    /// The registered agents, by id.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.records(Subject::AGENT)
            .filter_map(|record| if let Record::Agent(agent) = record { Some(agent) } else { None })
    }

    /// The switch that stops an agent: its own, or else the organization's.
    #[inline]
    pub fn kill_switch(&self, agent: &str) -> Option<&KillSwitch> {
        if self.kills.is_empty() { None } else { self.kills.get(agent).or_else(|| self.kills.get("")) }
    }

    /// Whether there is any limit.
    pub fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }

    /// A role's permissions.
    pub fn role(&self, name: &str) -> Option<&[Slug]> {
        self.roles.get(name).map(|permissions| &**permissions)
    }

    /// Each role's name and permissions, by name.
    pub fn roles(&self) -> impl Iterator<Item = (&str, &[Slug])> {
        self.roles.iter().map(|(name, permissions)| (&**name, &**permissions))
    }

    /// A resource's stored attributes.
    pub fn resource(&self, kind: &str, id: &str) -> Option<&Resource> {
        let record = self.graph.node(&canonical(kind), id)?.record.as_deref();
        if let Some(Record::Resource(resource)) = record { Some(resource) } else { None }
    }

    /// The resources that have a record, in no fixed order.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.graph
            .records()
            .filter_map(|record| if let Record::Resource(one) = record { Some(one) } else { None })
    }

    /// One policy.
    pub fn policy(&self, name: &str) -> Option<&Policy> {
        self.rules.get(name).map(|rule| &rule.policy)
    }

    /// Whether any policy or limit depends on what an agent is called.
    pub fn reads_agents_names(&self) -> bool {
        let of_limits = self.limits.values().map(|(_, rule)| rule);
        self.rules.values().chain(of_limits).any(|rule| rule.reads_agents_name())
    }

    /// The limits, by name.
    pub fn limits(&self) -> impl Iterator<Item = &Limit> {
        self.limits.values().map(|(limit, _)| &**limit)
    }

    /// The trusted issuer with this `iss`.
    pub fn issuer(&self, name: &str) -> Option<&Arc<Issuer>> {
        self.issuers.get(name)
    }

    /// The trusted issuers, by name.
    pub fn issuers(&self) -> impl Iterator<Item = &Issuer> {
        self.issuers.values().map(|issuer| &**issuer)
    }

    /// Where notices go, by name, with their secrets.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.destinations.values()
    }

    /// The policies, by name.
    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.rules.values().map(|rule| &rule.policy)
    }

    /// Whether a tuple is stored, under any condition.
    pub fn has_tuple(&self, tuple: &Tuple) -> bool {
        self.graph.has(tuple)
    }

    /// Every tuple, in no fixed order.
    pub fn tuples(&self) -> impl Iterator<Item = Tuple> {
        self.graph.tuples()
    }
}

/// A snapshot in the making.
#[derive(Debug)]
#[must_use]
pub struct Editor {
    next: Snapshot,
    rules_changed: bool,
}

impl Editor {
    /// Adds a fact, or replaces the one about the same thing.
    ///
    /// A tuple is not checked against the model here, since stored tuples outlive models. Check new
    /// ones with [`Model::check_tuple`].
    pub fn put(&mut self, fact: Fact) -> Result<(), Problem> {
        let next = &mut self.next;
        match fact {
            Fact::Model(model) => next.graph.set_model(model),
            Fact::Tuple(tuple) => {
                next.graph.put(&tuple);
                self.note_permission(&tuple);
            }
            Fact::Agent(agent) => {
                agent.check()?;
                next.declare(Subject::AGENT, &agent.id.clone(), Some(Record::Agent(agent)));
            }
            Fact::User(user) => {
                user.check()?;
                next.declare(Subject::USER, &user.id.clone(), Some(Record::User(user)));
            }
            // Kept under the canonical type, or `Record` would find no attributes for a deny to read.
            Fact::Resource(resource) => {
                resource.check()?;
                let (kind, id) = (canonical(&resource.kind).into_owned(), resource.id.clone());
                next.declare(&kind, &id, Some(Record::Resource(resource)));
            }
            Fact::Role(role) => {
                check_label("a role's name", &role.name)?;
                next.roles.insert(role.name, role.permissions.into());
            }
            Fact::Policy(policy) => {
                next.rules.insert(policy.name.clone(), Rule::compile(*policy)?);
                self.rules_changed = true;
            }
            Fact::Limit(limit) => {
                let rule = limit.compile()?;
                next.limits.insert(limit.name.clone(), (limit.into(), rule));
                self.rules_changed = true;
            }
            Fact::Issuer(issuer) => _ = next.issuers.insert(issuer.issuer.clone(), issuer.into()),
            Fact::Destination(to) => _ = next.destinations.insert(to.name.clone(), *to),
            Fact::Server(named) => {
                let (name, server) = *named;
                next.servers.insert(name.clone(), Arc::new(CompiledServer::new(&name, server)?));
            }
            Fact::Pin(pin) => _ = next.pins.insert(pin.id(), Arc::new(KeptPin::new(*pin))),
            Fact::Kill(switch) => _ = next.kills.insert(switch.agent_id.clone().unwrap_or_default(), switch),
            Fact::Suspension(subject) => {
                let subject = Subject::new(subject.kind(), subject.id())?;
                next.lay_over(subject.kind(), subject.id(), |overlay| overlay.suspended = true);
            }
            Fact::Attributes(added) => {
                added.check_added()?;
                let Resource { kind, id, attributes } = added;
                next.lay_over(&canonical(&kind), &id, |overlay| overlay.attributes = attributes.into());
            }
            Fact::Settings(settings) => next.settings = settings.into(),
            Fact::Origin(origin) => next.origin = Some(Arc::new(origin)),
        }
        Ok(())
    }

    /// Removes whichever fact is about the same thing as this one.
    pub fn remove(&mut self, fact: &Fact) {
        let next = &mut self.next;
        match fact {
            Fact::Model(_) => next.graph.set_model(Model::default()),
            Fact::Tuple(tuple) => {
                next.graph.remove(tuple);
                self.note_permission(tuple);
            }
            Fact::Agent(agent) => next.declare(Subject::AGENT, &agent.id, None),
            Fact::User(user) => next.declare(Subject::USER, &user.id, None),
            Fact::Resource(resource) => match &*canonical(&resource.kind) {
                // No resource has these types, and dropping a subject's record would lift its suspension.
                Subject::USER | Subject::AGENT => {}
                kind => next.declare(kind, &resource.id, None),
            },
            Fact::Role(role) => _ = next.roles.remove(&role.name),
            Fact::Policy(policy) => self.rules_changed |= next.rules.remove(&policy.name).is_some(),
            Fact::Limit(limit) => self.rules_changed |= next.limits.remove(&limit.name).is_some(),
            Fact::Issuer(issuer) => _ = next.issuers.remove(&issuer.issuer),
            Fact::Destination(to) => _ = next.destinations.remove(&to.name),
            Fact::Server(named) => _ = next.servers.remove(&named.0),
            Fact::Pin(pin) => _ = next.pins.remove(&pin.id()),
            Fact::Kill(switch) => _ = next.kills.remove(switch.agent_id.as_deref().unwrap_or_default()),
            Fact::Suspension(subject) => {
                next.lay_over(subject.kind(), subject.id(), |overlay| overlay.suspended = false)
            }
            Fact::Attributes(Resource { kind, id, .. }) => {
                next.lay_over(&canonical(kind), id, |overlay| overlay.attributes = Arc::default())
            }
            Fact::Settings(_) => next.settings = Arc::default(),
            Fact::Origin(_) => next.origin = None,
        }
    }

    fn note_permission(&mut self, tuple: &Tuple) {
        if tuple.object().kind() == PERMISSION {
            let id = tuple.object().id();
            self.next
                .permissions
                .set(id, self.next.graph.node(PERMISSION, id).is_some_and(|node| node.has_tuples()));
        }
    }

    /// The finished snapshot.
    pub fn finish(mut self) -> Snapshot {
        self.next.graph.prepare();
        if self.rules_changed {
            self.next.index = Arc::new(PolicyIndex::new(self.next.rules.values()));
            self.next.limit_index =
                Arc::new(PolicyIndex::new(self.next.limits.values().map(|(_, rule)| rule)));
        }
        self.next
    }
}
