//! The OpenAPI 3.1 description of the routes, made from the types that their handlers take and return.

mod operation;
mod schemas;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::extract::State;
use sayso::policy::json;
use serde_json::{Value, json};

pub(crate) use self::operation::{JSON, Operation};
pub(crate) use self::schemas::Rfc3339;
use self::schemas::Schemas;
use crate::reply::{Reply, ok};
use crate::routes::{App, table};
use crate::table::{Route, Table};

const INTRODUCTION: &str = "Decides whether an agent may take this exact action now, asks a person when the \
rules say so, lets the action run at most once, and keeps a receipt.\n\nThe token decides the organization. A time \
that is a number is in Unix milliseconds, but for those of OAuth. Every reply has an `X-Request-ID`, which is \
yours if you sent one.";

pub(crate) fn routes(table: &mut Table) {
    table.area("Operations").get("/openapi.json", serve, "Get this description");
}

async fn serve() -> Reply<&'static json::Object> {
    ok(&openapi())
}

/// The OpenAPI description of every route but the console's pages and the MCP endpoints.
pub fn openapi() -> &'static json::Object {
    static DOCUMENT: LazyLock<json::Object> = LazyLock::new(describe);
    &DOCUMENT
}

fn describe() -> json::Object {
    let (mut schemas, mut paths) = (Schemas::default(), BTreeMap::<_, json::Object>::new());
    for Route { method, path, about } in table().listed {
        let Some(about) = about else { continue };
        let path = path.replace("{*", "{");
        let operation = Operation::of(&path, &about, &mut schemas);
        paths.entry(path).or_default().insert(method.as_str().to_ascii_lowercase(), operation);
    }
    let mut paths = json!(paths);
    let schemas = schemas.finish(&mut paths);
    let credentials = json!({
        "token": {"type": "http", "scheme": "bearer", "description": "A key from `sayso token create`, or an access token."},
        "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key", "description": "Read when there is no `Authorization`."},
        "client": {"type": "http", "scheme": "basic", "description": "An agent's id and its client secret."},
    });
    let info = json!({
        "title": "sayso", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION,
        "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
    });
    let components = json!({"schemas": schemas, "securitySchemes": credentials});
    let members =
        [("openapi", Value::from("3.1.0")), ("info", info), ("paths", paths), ("components", components)];
    members.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// An extractor, a reply or a refusal: it adds what it knows to the description of a route.
pub(crate) trait Describe {
    fn describe(operation: &mut Operation<'_>);
}

impl Describe for State<App> {
    fn describe(_: &mut Operation<'_>) {}
}

impl Describe for hyper::Uri {
    fn describe(_: &mut Operation<'_>) {}
}

/// Of two refusals the later is described, and a handler's own comes after its extractors'.
impl<T: Describe, E: Describe> Describe for Result<T, E> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
        E::describe(operation);
    }
}

/// A handler of which every argument, and the result, can be described.
pub(crate) trait Signature<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! signatures {
    ($(($($argument:ident),*))*) => {$(
        impl<H, R, $($argument: Describe),*> Signature<($($argument,)*)> for H
        where
            H: FnOnce($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    )*};
}

signatures!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));
