//! Agents, users, roles, attributes, policies and settings, beside those that the policy file owns.
//!
//! Agents and policies come as the server gives them, in the shape that `docs/agent-api.md` describes.

use reqwest::{Method, RequestBuilder};
use sayso::policy::{ObjectRef, Role, Settings, Subject, json};
use sayso::{AgentChanges, Listing, UserChanges, UserState};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{Client, Result};

#[derive(Deserialize)]
struct Data<T> {
    data: T,
}

impl Client {
    /// See [`sayso::Caller::create_agent`]. The record has its `clientSecret`, this once.
    pub async fn create_agent(&self, id: Option<&str>, changes: &AgentChanges) -> Result<Value> {
        let mut body = json!(changes);
        body.as_object_mut().map(|members| members.insert("id".into(), json!(id)));
        self.data(self.in_org(Method::POST, &["admin", "agents"]).await?.json(&body)).await
    }

    /// See [`sayso::Caller::listed_agent`].
    pub async fn agent(&self, id: &str) -> Result<Value> {
        self.data(self.in_org(Method::GET, &["admin", "agents", id]).await?).await
    }

    /// See [`sayso::Caller::update_agent`].
    pub async fn update_agent(&self, id: &str, changes: &AgentChanges) -> Result<Value> {
        self.data(self.in_org(Method::PATCH, &["admin", "agents", id]).await?.json(changes)).await
    }

    /// See [`sayso::Caller::delete_agent`].
    pub async fn delete_agent(&self, id: &str) -> Result<()> {
        self.done(self.in_org(Method::DELETE, &["admin", "agents", id]).await?).await
    }

    /// See [`sayso::Caller::users`].
    pub async fn users(&self) -> Result<Vec<UserState>> {
        self.get(&["users"], &()).await.map(|Listing { data, .. }| data)
    }

    /// See [`sayso::Caller::user`].
    pub async fn user(&self, name: &str) -> Result<UserState> {
        self.get(&["users", name], &()).await
    }

    /// See [`sayso::Caller::create_user`].
    pub async fn create_user(&self, id: &str, changes: &UserChanges) -> Result<UserState> {
        self.post(&["users", id], changes).await
    }

    /// See [`sayso::Caller::update_user`].
    pub async fn update_user(&self, name: &str, changes: &UserChanges) -> Result<UserState> {
        self.send(self.own(Method::PATCH, &["users", name]).json(changes)).await
    }

    /// See [`sayso::Caller::delete_user`].
    pub async fn delete_user(&self, name: &str) -> Result<()> {
        self.done(self.own(Method::DELETE, &["users", name])).await
    }

    /// See [`sayso::Caller::roles`].
    pub async fn roles(&self) -> Result<Vec<Role>> {
        self.get(&["roles"], &()).await.map(|Listing { data, .. }| data)
    }

    /// See [`sayso::Caller::set_role`].
    pub async fn set_role(&self, Role { name, permissions }: &Role) -> Result<()> {
        self.done(self.own(Method::PUT, &["roles", name]).json(&json!({"permissions": permissions}))).await
    }

    /// See [`sayso::Caller::delete_role`].
    pub async fn delete_role(&self, name: &str) -> Result<()> {
        self.done(self.own(Method::DELETE, &["roles", name])).await
    }

    /// The custom attributes of a user or a resource.
    pub async fn attributes(&self, of: &ObjectRef) -> Result<json::Object> {
        #[derive(Deserialize)]
        struct Stored {
            attributes: json::Object,
        }
        if of.kind() == Subject::USER {
            return Ok(self.user(of.id()).await?.user.attributes);
        }
        let request =
            self.in_org(Method::GET, &["abac", "resources", of.kind(), of.id(), "attributes"]).await?;
        let Stored { mut attributes } = self.send(request).await?;
        attributes.retain(|name, _| name != "id" && name != "type");
        Ok(attributes)
    }

    /// Sets or removes one attribute of a user or a resource.
    pub async fn set_attribute(&self, of: &ObjectRef, name: &str, value: Option<&Value>) -> Result<()> {
        let path: &[&str] = match of.kind() {
            Subject::USER => &["abac", "users", of.id(), "attributes", name],
            kind => &["abac", "resources", kind, of.id(), "attributes", name],
        };
        self.done(match value {
            Some(value) => self.in_org(Method::PUT, path).await?.json(&json!({"value": value})),
            None => self.in_org(Method::DELETE, path).await?,
        })
        .await
    }

    /// See [`sayso::Caller::policies`].
    pub async fn policies(&self) -> Result<Vec<Value>> {
        let (mut all, size) = (Vec::new(), sayso::limits::RECORDS_PER_PAGE);
        for page in 1.. {
            let request = self.in_org(Method::GET, &["abac", "policies"]).await?;
            let Data::<Vec<Value>> { data } =
                self.send(request.query(&[("page", page), ("limit", size)])).await?;
            let is_last = data.len() < size;
            all.extend(data);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    /// See [`sayso::Caller::create_policy`].
    pub async fn create_policy(&self, policy: &json::Object) -> Result<Value> {
        self.data(self.in_org(Method::POST, &["abac", "policies"]).await?.json(policy)).await
    }

    /// Changes the members that `changes` has.
    pub async fn update_policy(&self, number: u64, changes: &json::Object) -> Result<Value> {
        self.data(self.in_org(Method::PATCH, &["abac", "policies", &number.to_string()]).await?.json(changes))
            .await
    }

    /// See [`sayso::Caller::delete_policy`].
    pub async fn delete_policy(&self, number: u64) -> Result<()> {
        self.done(self.in_org(Method::DELETE, &["abac", "policies", &number.to_string()]).await?).await
    }

    /// See [`sayso::Caller::settings`].
    pub async fn settings(&self) -> Result<Settings> {
        self.get(&["settings"], &()).await
    }

    /// See [`sayso::Caller::update_settings`].
    pub async fn update_settings(&self, changes: &Value) -> Result<Settings> {
        self.send(self.own(Method::PATCH, &["settings"]).json(changes)).await
    }

    /// `path` is under the caller's organization.
    pub(crate) async fn in_org(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        let org = self.whoami().await?.org;
        Ok(self.at(method, &[&["orgs", &org, "api", "v1"], path].concat()))
    }

    async fn data(&self, request: RequestBuilder) -> Result<Value> {
        self.send(request).await.map(|Data { data }| data)
    }

    async fn done(&self, request: RequestBuilder) -> Result<()> {
        self.send::<IgnoredAny>(request).await.map(drop)
    }
}
