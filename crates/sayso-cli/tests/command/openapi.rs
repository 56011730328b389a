//! The OpenAPI description. `tests/openapi` validates it, and real replies against it.

use std::path::Path;

use serde_json::Value;

use crate::shop::POLICY;
use crate::support::{Home, Run, Server};

fn committed() -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/openapi.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_committed_copy_is_what_is_served_and_printed() {
    let served = Server::start(POLICY).anonymous().get("/openapi.json").ok();
    assert!(served == committed(), "run `sayso openapi > docs/openapi.json`");
    assert!(served == Home::new().sayso("openapi").exits(0).json());
}

#[test]
fn every_route_is_described_but_the_console_s_pages_and_mcp() {
    let paths = &sayso_server::openapi()["paths"];
    for (method, path) in sayso_server::routes() {
        let is_described = paths[path.replace("{*", "{")][method.as_str().to_lowercase()].is_object();
        assert_eq!(
            is_described,
            !path.starts_with("/console") && !path.starts_with("/mcp/"),
            "{method} {path}"
        );
    }
}

/// Of two types with one name, the later gets a number, and which that is changes with the routes' order.
#[test]
fn no_two_schemas_want_one_name() {
    let names = sayso_server::openapi()["components"]["schemas"].as_object().unwrap().keys();
    let numbered: Vec<_> =
        names.filter(|name| name.contains(|letter: char| letter.is_ascii_digit())).collect();
    assert!(numbered.is_empty(), "give each a `#[schemars(rename)]`: {numbered:?}");
}
