//! Subject, resource and action search, and their page tokens.

use sayso::policy::{Connection, Page, Paged, Request, Subject};
use sayso::{Inquiry, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answer::{Ids, Obliged};
use super::wire::{Body, Ignored, Sought};
use crate::error::Failure;
use crate::extract::parse;
use crate::limits;
use crate::reply::{Reply, ok};

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct PageRequest {
    token: Option<String>,
    limit: Option<usize>,
}

/// Where a search left off, and which search. It grants nothing, so it needs no signature.
#[derive(Serialize, Deserialize)]
struct PageToken {
    query: String,
    limit: usize,
    after: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct PageShown {
    /// The `page.token` of the next page. Empty on the last.
    next_token: String,
    count: usize,
}

/// `page` comes first, so that a reader can prepare for the results.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SearchResults")]
pub(super) struct Results<'a> {
    page: PageShown,
    results: Vec<Found<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SearchResult")]
struct Found<'a> {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    /// An action has this, and no type or id.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    obligations: Vec<Obliged<'a>>,
}

pub(super) fn answer(
    inquiry: &Inquiry,
    sought: Sought,
    body: &[u8],
    connection: Connection<'_>,
) -> Reply<Results<'static>> {
    let mut body: Body<'_, Ignored, Ignored, PageRequest> = parse(body)?;
    match sought {
        Sought::Subject => body.subject.iter_mut().for_each(|subject| subject.id = None),
        Sought::Resource => body.resource.iter_mut().for_each(|resource| resource.id = None),
        Sought::Action => body.action = None,
    }
    let asked = body.page.take().unwrap_or_default();
    let parts = body.parts();
    let request = parts.request(Some(sought), connection)?.ok();
    let mut token = PageToken::resume(asked, digest::of(&json!([sought, parts]))?)?;

    let page = Page { after: &token.after, limit: token.limit.min(limits::LARGEST_PAGE) };
    // No subject is of an unknown type, so nothing is found, and that is no error.
    let found =
        request.map_or_else(|| Ok(Paged::default()), |request| search(inquiry, sought, &request, page))?;
    let next_token = match found.next {
        Some(after) => {
            token.after = after;
            hex::encode(serde_json::to_vec(&token)?)
        }
        None => String::new(),
    };
    let kind = if sought == Sought::Subject { parts.subject } else { parts.resource }
        .and_then(|entity| entity.kind.as_ref());
    let (kind, mut ids) = (kind.filter(|_| sought != Sought::Action).map(|kind| &*kind.0), Ids::default());
    let results = found.items.iter().map(|name| {
        let obligations =
            request.map(|request| inquiry.obligations(&sought.fill(request, name))).unwrap_or_default();
        let (id, name) = if kind.is_some() { (Some(&**name), None) } else { (None, Some(&**name)) };
        Found { kind, id, name, obligations: ids.name(&obligations) }
    });
    ok(&Results { page: PageShown { next_token, count: found.items.len() }, results: results.collect() })
}

fn search(
    inquiry: &Inquiry,
    sought: Sought,
    request: &Request<'_>,
    page: Page<'_>,
) -> sayso::Result<Paged<String>> {
    request.check()?;
    match sought {
        Sought::Subject => inquiry.search_subjects(request, page),
        Sought::Resource => inquiry.search_resources(request, page),
        Sought::Action => inquiry.search_actions(request, page),
    }
}

impl Sought {
    /// The evaluation that one result stands for.
    fn fill<'a>(self, mut request: Request<'a>, found: &'a str) -> Request<'a> {
        match (self, request.subject) {
            (Self::Subject, Subject::User(_)) => request.subject = Subject::User(found),
            (Self::Subject, Subject::Agent(_)) => request.subject = Subject::Agent(found),
            (Self::Resource, _) => request.resource_id = found,
            (Self::Action, _) => request.action = found,
        }
        // A search does not translate COAZ.
        request.as_identity = false;
        request
    }
}

impl PageToken {
    /// A later page may leave `limit` out, as the standard's own example does, but may change nothing.
    fn resume(asked: PageRequest, query: String) -> Result<Self, Failure> {
        let Some(text) = asked.token.filter(|text| !text.is_empty()) else {
            return Ok(Self { query, limit: asked.limit.unwrap_or(limits::PAGE), after: String::new() });
        };
        let token = hex::decode(text).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let token =
            token.ok_or_else(|| Failure::invalid("`page.token` is not a `next_token` of this server"))?;
        // A first page of no results only asks whether there are any, and fixes no size.
        let limit = if token.limit == 0 { asked.limit.unwrap_or(limits::PAGE) } else { token.limit };
        if token.query != query || asked.limit.is_some_and(|asked| asked != limit) {
            return Err(Failure::invalid("`page.token` is of another search or another `limit`"));
        }
        Ok(Self { limit, ..token })
    }
}
