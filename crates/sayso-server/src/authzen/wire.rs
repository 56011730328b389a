//! AuthZEN's request bodies. Unknown members are ignored, as the standard requires.

use std::borrow::Cow;

use sayso::policy::{Connection, Request, Subject, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Failure;

/// Text that is copied out of the body only if it has escapes.
#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub(super) struct Text<'a>(#[serde(borrow)] pub(super) Cow<'a, str>);

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "AuthzenEntity")]
pub(super) struct Entity<'a> {
    #[serde(rename = "type", borrow)]
    pub(super) kind: Option<Text<'a>>,
    #[serde(borrow)]
    pub(super) id: Option<Text<'a>>,
    #[serde(default, deserialize_with = "json::optional_object")]
    properties: Option<json::Object>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "AuthzenAction")]
pub(super) struct Action<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    #[serde(default, deserialize_with = "json::optional_object")]
    properties: Option<json::Object>,
}

/// An evaluation, a batch's defaults or a search. The parameters are the members that only some have.
#[derive(Deserialize)]
pub(super) struct Body<'a, Items = Ignored, Options = Ignored, Page = Ignored> {
    #[serde(borrow)]
    pub(super) subject: Option<Entity<'a>>,
    #[serde(borrow)]
    pub(super) action: Option<Action<'a>>,
    #[serde(borrow)]
    pub(super) resource: Option<Entity<'a>>,
    #[serde(default, deserialize_with = "json::optional_object")]
    pub(super) context: Option<json::Object>,
    pub(super) evaluations: Option<Items>,
    pub(super) options: Option<Options>,
    pub(super) page: Option<Page>,
}

pub(super) type Ignored = serde::de::IgnoredAny;

/// The four parts of a question, wherever each came from.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Parts<'a> {
    pub(super) subject: Option<&'a Entity<'a>>,
    action: Option<&'a Action<'a>>,
    pub(super) resource: Option<&'a Entity<'a>>,
    context: Option<&'a json::Object>,
}

/// The part of a question that a search leaves open.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum Sought {
    Subject,
    Resource,
    Action,
}

impl<I, O, P> Body<'_, I, O, P> {
    pub(super) fn parts(&self) -> Parts<'_> {
        Parts {
            subject: self.subject.as_ref(),
            action: self.action.as_ref(),
            resource: self.resource.as_ref(),
            context: self.context.as_ref(),
        }
    }
}

impl<'a> Parts<'a> {
    /// A part replaces its default whole. Nothing is merged.
    pub(super) fn or(self, defaults: Self) -> Self {
        Self {
            subject: self.subject.or(defaults.subject),
            action: self.action.or(defaults.action),
            resource: self.resource.or(defaults.resource),
            context: self.context.or(defaults.context),
        }
    }

    /// The outer error is a missing member. The inner one is a type of subject that sayso lacks.
    pub(super) fn request(
        self,
        sought: Option<Sought>,
        connection: Connection<'a>,
    ) -> Result<Result<Request<'a>, Failure>, Failure> {
        let missing = |name: &str| Failure::invalid(format!("`{name}` is missing"));
        let text = |name, text: Option<&'a Text<'a>>, part: Option<Sought>| match text {
            _ if part.is_some() && part == sought => Ok("?"),
            text => text.map(|text| &*text.0).ok_or_else(|| missing(name)),
        };
        let subject = self.subject.ok_or_else(|| missing("subject"))?;
        if self.action.is_none() && sought != Some(Sought::Action) {
            return Err(missing("action"));
        }
        let resource = self.resource.ok_or_else(|| missing("resource"))?;
        let subject_type = text("subject.type", subject.kind.as_ref(), None)?;
        let subject_id = text("subject.id", subject.id.as_ref(), Some(Sought::Subject))?;
        let action =
            text("action.name", self.action.and_then(|action| action.name.as_ref()), Some(Sought::Action))?;
        let resource_type = text("resource.type", resource.kind.as_ref(), None)?;
        let resource_id = text("resource.id", resource.id.as_ref(), Some(Sought::Resource))?;

        Ok(Subject::new(subject_type, subject_id).map_err(Failure::from).map(|asking| {
            let mut request = Request::new(asking, action, resource_type, resource_id);
            request.subject_properties = subject.properties.as_ref();
            request.action_properties = self.action.and_then(|action| action.properties.as_ref());
            request.resource_properties = resource.properties.as_ref();
            request.context = self.context;
            request.connection = Some(connection);
            (request.takes_obligations, request.as_identity) = (true, subject_type == Subject::IDENTITY);
            request
        }))
    }
}
