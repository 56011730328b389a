//! Custom attributes of users and resources. The policy file owns those that it declares, one by one.

use std::collections::BTreeMap;

use sayso_policy::{Fact, Request, Resource, Subject, User, canonical, json};
use serde_json::{Value, json};

use super::{Edit, users};
use crate::caller::Scope;
use crate::state::{State, blocking};
use crate::{Caller, Error, Result, limits};

/// A user's fields that a custom attribute would stand in for.
const USER_FIELDS: [&str; 4] = ["name", "email", "status", "groups"];

/// An attribute that some user or resource has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeDefinition {
    /// `user` or `resource`.
    pub of: &'static str,
    /// Its name.
    pub name: String,
    /// `string`, `number`, `boolean`, `array`, or `json` for objects and for a mix.
    pub data_type: &'static str,
}

impl Caller {
    /// All that policies read of the caller.
    pub fn own_attributes(&self) -> Result<Value> {
        let state = self.org.state();
        self.admit_abac_reader(&state)?;
        let mut request = Request::new(self.subject(), "", "", "").at(self.now());
        request.from_subject = true;
        Ok(state.snapshot.subject_attributes(&request))
    }

    /// A resource's stored attributes.
    pub fn resource_attributes(&self, kind: &str, id: &str) -> Result<json::Object> {
        let state = self.org.state();
        self.admit_abac_reader(&state)?;
        Ok(state.snapshot.resource(kind, id).map(|resource| resource.attributes.clone()).unwrap_or_default())
    }

    /// The attributes in use. It reads every user and resource.
    pub async fn attribute_definitions(&self) -> Result<Vec<AttributeDefinition>> {
        let state = self.org.state();
        self.admit_abac_reader(&state)?;
        blocking(move || {
            let of_users = state.snapshot.users().map(|user| ("user", &user.attributes));
            let of_resources = state.snapshot.resources().map(|resource| ("resource", &resource.attributes));
            let mut types = BTreeMap::new();
            for (of, attributes) in of_users.chain(of_resources) {
                for (name, value) in attributes {
                    let found = data_type(value);
                    let known = types.entry((of, name)).or_insert(found);
                    *known = if *known == found { found } else { "json" };
                }
            }
            let define = |((of, name), data_type): ((_, &String), _)| AttributeDefinition {
                of,
                name: name.clone(),
                data_type,
            };
            Ok::<_, Error>(types.into_iter().map(define).collect())
        })
        .await
    }

    /// Sets or removes one attribute of a resource. For admins and holders of the permission `abac.manage`.
    pub async fn set_resource_attribute(
        &self,
        kind: &str,
        id: &str,
        name: &str,
        value: Option<Value>,
    ) -> Result<()> {
        let (resource, name) = (Resource::new(&canonical(kind), id), name.to_owned());
        self.edit(move |caller, state| {
            caller.admit_abac_manager(state)?;
            // Checks the type and the id, and that they are no subject's.
            state.snapshot.edit().put(Fact::Resource(resource.clone()))?;
            edit(
                state,
                ("resource", &format!("{}:{}", resource.kind, resource.id)),
                resource.clone(),
                &name,
                value.as_ref(),
            )
        })
        .await
    }

    /// As [`Caller::set_resource_attribute`], for the user with this id, email or UUID. One whom only
    /// tuples name is registered by it.
    pub async fn set_user_attribute(&self, user: &str, name: &str, value: Option<Value>) -> Result<()> {
        let (user, name) = (user.to_owned(), name.to_owned());
        self.edit(move |caller, state| {
            caller.admit_abac_manager(state)?;
            let id = users::find(&state.snapshot, &user)?;
            if USER_FIELDS.contains(&&*name) {
                return Err(Error::invalid(format!("`{name}` is a built-in field, not a custom attribute")));
            }
            let edit =
                edit(state, (Subject::USER, id), Resource::new(Subject::USER, id), &name, value.as_ref())?;
            let registers = value.is_some() && state.snapshot.declared(Subject::USER, id).is_none();
            Ok(if registers { edit.put(Fact::User(User::new(id))) } else { edit })
        })
        .await
    }

    pub(crate) fn admit_abac_reader(&self, state: &State) -> Result<()> {
        self.refuse_organization_key()?;
        self.admit(state, Scope::Evaluate)?;
        self.require_user_scope("abac.read")
    }

    /// Attributes decide, so an agent's credential too must leave room for changing them.
    fn admit_abac_manager(&self, state: &State) -> Result<()> {
        self.admit(state, Scope::Evaluate)?;
        self.require_scope(if self.subject().kind() == Subject::USER {
            "abac.write"
        } else {
            "abac.manage"
        })?;
        self.require_permission(state, "abac.manage")
    }
}

fn edit(
    state: &State,
    target: (&'static str, &str),
    mut added: Resource,
    name: &str,
    value: Option<&Value>,
) -> Result<Edit> {
    // A policy's path is split at dots, so it could not read such a name.
    if name.is_empty()
        || name.len() > limits::NAME_BYTES
        || name.contains(|c: char| c == '.' || c.is_whitespace() || c.is_control())
    {
        let message =
            format!("an attribute's name has 1 to {} bytes, and no dot or space", limits::NAME_BYTES);
        return Err(Error::invalid(message));
    }
    let declared = match state.snapshot.declared(&added.kind, &added.id) {
        Some(Fact::User(User { attributes, .. }) | Fact::Resource(Resource { attributes, .. })) => attributes,
        _ => json::Object::new(),
    };
    let event = if value.is_some() { "attribute.set" } else { "attribute.removed" };
    let edit = Edit::new(event, target.0, target.1).noting(json!({"attribute": name}));
    match declared.get(name) {
        Some(same) if Some(same) == value => return Ok(edit),
        Some(_) => return Err(state.owned_by_file(format!("the attribute `{name}`"))),
        None => {}
    }
    added.attributes = (*state.snapshot.added_attributes(&added.kind, &added.id)).clone();
    match value {
        Some(value) => added.attributes.insert(name.into(), value.clone()),
        None => added.attributes.remove(name),
    };
    // As deep as it will be in an exported file.
    json::check(&json!({"users": [{"attributes": added.attributes}]}))
        .map_err(|error| Error::invalid(error.to_string()))?;
    Ok(if added.attributes.is_empty() {
        edit.remove(Fact::Attributes(added))
    } else {
        edit.put(Fact::Attributes(added))
    })
}

fn data_type(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Array(_) => "array",
        Value::Null | Value::Object(_) => "json",
    }
}
