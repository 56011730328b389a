//! The content of a policy file, with every file that it names already read.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::{Record, check_label, is_default};
use crate::mcp::{CompiledServer, Server};
use crate::policy::Rule;
use crate::{
    Agent, Destination, Fact, Issuer, Limit, Model, Organization, Origin, Policy, Problem, Resource, Role,
    Settings, Slug, Snapshot, Tuple, User, canonical, json, limits,
};

/// All that one policy file declares. Serialized, it is itself a policy file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "PolicyDocument")]
pub struct Document {
    /// The organization that it is meant for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub org: Option<String>,
    /// The model, in OpenFGA's language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Relationships.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tuples: Vec<Tuple>,
    /// Registered agents.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<Agent>,
    /// Registered users.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<User>,
    /// Each role's permissions.
    #[serde(deserialize_with = "json::distinct", skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, Vec<Slug>>,
    /// Resources' stored attributes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Resource>,
    /// Allow, deny and approval policies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<Policy>,
    /// Limits on spend and calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// Issuers whose JWTs agents sign in with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub issuers: Vec<Issuer>,
    /// Where notices of waiting requests go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Destination>,
    /// MCP servers, by name.
    #[serde(deserialize_with = "json::distinct", skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, Server>,
    /// The organization's settings.
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Settings,
    /// Where it was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Document {
    /// Everything that is wrong with it, each problem with its path. Gives the model if nothing is.
    pub fn check(&self) -> Result<Model, Vec<Problem>> {
        let model: Model = self.model.as_deref().map(str::parse).transpose()?.unwrap_or_default();
        let mut problems = Vec::new();
        problems.extend(
            self.org.iter().filter_map(|slug| Some(Organization::check_slug(slug).err()?.within("org"))),
        );

        let mut conditions = HashMap::default();
        let any_conditional = self.tuples.iter().any(|tuple| tuple.condition().is_some());
        each(&mut problems, "tuples", &self.tuples, |tuple| {
            model.check_tuple(tuple)?;
            let key = (tuple.object(), tuple.relation(), tuple.subject());
            match any_conditional && *conditions.entry(key).or_insert(tuple.condition()) != tuple.condition()
            {
                true => Err(Problem::new(format!("`{tuple}` is listed twice, with different conditions"))),
                false => Ok(()),
            }
        });

        let roles =
            self.roles.keys().filter_map(|name| Some(check_label("a role's name", name).err()?.within(name)));
        problems.extend(roles.map(|problem| problem.within("roles")));

        let mut seen = HashSet::default();
        let mut once = |what: &'static str, name: String| match seen.replace((what, name)) {
            Some((_, name)) => Err(Problem::new(format!("{what} `{name}` is listed twice"))),
            None => Ok(()),
        };
        each(&mut problems, "agents", &self.agents, |agent| {
            agent.check().and(once("agent", agent.id.to_string()))
        });
        each(&mut problems, "users", &self.users, |user| {
            user.check().and(once("user", user.id.to_string()))?;
            let undefined = user.roles.iter().enumerate().find(|(_, role)| !self.roles.contains_key(*role));
            undefined.map_or(Ok(()), |(at, role)| {
                Err(Problem::unknown("role", role, self.roles.keys().map(String::as_str))
                    .within(at)
                    .within("roles"))
            })
        });
        each(&mut problems, "resources", &self.resources, |resource| {
            resource.check().and(once("resource", format!("{}:{}", canonical(&resource.kind), resource.id)))
        });
        each(&mut problems, "policies", &self.policies, |policy| {
            once("policy", policy.name.clone()).map_err(|problem| problem.within("name"))?;
            Rule::compile(policy.clone())?;
            policy.check_approvers_in(&model)
        });
        each(&mut problems, "limits", &self.limits, |limit| {
            once("limit", limit.name.clone())
                .map_err(|problem| problem.within("name"))
                .and(limit.compile().map(drop))
        });
        each(&mut problems, "issuers", &self.issuers, |issuer| {
            issuer.check().and(once("issuer", issuer.issuer.clone()))
        });
        each(&mut problems, "notices", &self.notices, |to| {
            once("notice", to.name.clone()).and(to.check(&self.policies))
        });
        if self.notices.len() > limits::DESTINATIONS {
            problems.push(
                Problem::new(format!("there are at most {} notices", limits::DESTINATIONS)).within("notices"),
            );
        }
        problems.extend(self.servers.iter().filter_map(|(name, server)| {
            Some(CompiledServer::new(name, server.clone()).err()?.within(name).within("servers"))
        }));
        if problems.is_empty() { Ok(model) } else { Err(problems) }
    }

    /// Checks it, and gives the facts that it declares.
    pub fn into_facts(self) -> Result<impl Iterator<Item = Fact>, Vec<Problem>> {
        let model = self.check()?;
        let single = [
            self.model.map(|_| Fact::Model(model)),
            (!is_default(&self.settings)).then_some(Fact::Settings(self.settings)),
            self.origin.map(Fact::Origin),
        ];
        Ok((single.into_iter().flatten())
            .chain(self.agents.into_iter().map(Fact::Agent))
            .chain(self.users.into_iter().map(Fact::User))
            .chain(self.roles.into_iter().map(|(name, permissions)| Fact::Role(Role { name, permissions })))
            .chain(self.resources.into_iter().map(Fact::Resource))
            .chain(self.policies.into_iter().map(|policy| Fact::Policy(Box::new(policy))))
            .chain(self.limits.into_iter().map(|limit| Fact::Limit(Box::new(limit))))
            .chain(self.issuers.into_iter().map(|issuer| Fact::Issuer(Box::new(issuer))))
            .chain(self.notices.into_iter().map(|to| Fact::Destination(Box::new(to))))
            .chain(self.servers.into_iter().map(|named| Fact::Server(Box::new(named))))
            .chain(self.tuples.into_iter().map(Fact::Tuple)))
    }

    /// Checks it, and makes a snapshot that holds nothing else.
    pub fn into_snapshot(self) -> Result<Snapshot, Vec<Problem>> {
        let slug = self.org.as_deref().unwrap_or(Organization::DEFAULT).into();
        let mut editor = Snapshot::new(Organization { slug, ..Organization::default() }).edit();
        self.into_facts()?.try_for_each(|fact| editor.put(fact)).map_err(|problem| vec![problem])?;
        Ok(editor.finish())
    }
}

fn each<'a, T>(
    problems: &mut Vec<Problem>,
    key: &str,
    items: &'a [T],
    mut check: impl FnMut(&'a T) -> Result<(), Problem>,
) {
    problems.extend(
        items.iter().enumerate().filter_map(|(at, item)| Some(check(item).err()?.within(at).within(key))),
    );
}

impl Snapshot {
    /// A document that declares all of it, in a fixed order, with variables in place of secrets.
    pub fn to_document(&self) -> Document {
        let mut document = Document {
            org: Some(self.organization().slug.to_string()),
            model: self.model().text().map(Into::into),
            tuples: self.tuples().collect(),
            roles: self
                .roles
                .iter()
                .map(|(name, permissions)| (name.clone(), permissions.to_vec()))
                .collect(),
            policies: self.policies().cloned().collect(),
            limits: self.limits.values().map(|(limit, _)| Limit::clone(limit)).collect(),
            issuers: self.issuers().cloned().collect(),
            notices: self.destinations().cloned().map(Destination::withheld).collect(),
            settings: self.settings().clone(),
            servers: self.servers().map(|(name, server)| (name.into(), server.clone())).collect(),
            ..Document::default()
        };
        for record in self.graph.records() {
            match record {
                Record::Agent(agent) => document.agents.push(agent.clone()),
                Record::User(user) => document.users.push(user.clone()),
                Record::Resource(resource) => document.resources.push(resource.clone()),
            }
        }
        // A user may hold a role that a file has since dropped. Policies still read its name.
        for role in document.users.iter().flat_map(|user| &user.roles) {
            document.roles.entry(role.clone()).or_default();
        }
        document.tuples.sort_unstable_by(|a, b| {
            (&a.object, &a.relation, &a.subject).cmp(&(&b.object, &b.relation, &b.subject))
        });
        document.agents.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        document.users.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        document.resources.sort_unstable_by(|a, b| (&a.kind, &a.id).cmp(&(&b.kind, &b.id)));
        document
    }
}
