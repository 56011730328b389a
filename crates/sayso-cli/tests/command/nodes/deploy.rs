//! Nodes with different versions of the policy file, as during a rolling deploy.

use super::database::Database;
use crate::support::{Run, Server, eventually};

const VERSIONS: [&str; 3] = ["old", "new", "newer"];
const SUPERSEDED: &str = "was replaced by a later one";

fn rules(version: &str) -> String {
    format!("tuples: ['doc:{version}#read@user:omar']\n")
}

/// With each version in a file of its name, and the first node on the old one.
fn deployed() -> (Database, Server) {
    let database = Database::new();
    VERSIONS.iter().for_each(|version| database.home.write(&format!("{version}.yaml"), &rules(version)));
    database.home.write("sayso.yaml", &rules("old"));
    let first = database.first();
    (database, first)
}

fn has(node: &Server, version: &str) -> bool {
    VERSIONS
        .iter()
        .all(|any| node.admin().allows("user:omar", "read", &format!("doc:{any}")) == (*any == version))
}

fn applies(node: &Server) -> usize {
    node.audit().iter().filter(|entry| entry["eventType"] == "policy.applied").count()
}

#[test]
fn a_new_version_comes_into_force_everywhere_and_an_old_node_undoes_nothing() {
    let (database, first) = &deployed();
    let new = database.beside(first, "--policy new.yaml");
    assert!(has(first, "new") && has(&new, "new"));

    let same = database.beside(first, "--policy new.yaml");
    assert!(!same.log().contains(SUPERSEDED));
    let (old, bare) = (database.beside(first, "--policy old.yaml"), database.beside(first, ""));
    assert!(old.log().lines().any(|line| line.contains(SUPERSEDED) && line.contains("WARN")));
    assert!([first, &new, &same, &old, &bare].iter().all(|node| has(node, "new")));
    assert_eq!(applies(first), 2);
}

#[test]
fn apply_and_replace_roll_back() {
    let (database, first) = &deployed();
    let new = database.beside(first, "--policy new.yaml");
    new.sayso("apply old.yaml").exits(0);
    assert!(has(first, "old") && has(&new, "old"));

    let restarted = database.beside(first, "--policy new.yaml");
    assert!(restarted.log().contains(SUPERSEDED) && has(&restarted, "old"));
    let replacing = database.beside(first, "--policy new.yaml --replace");
    assert!([first, &new, &restarted, &replacing].iter().all(|node| has(node, "new")));
}

#[test]
fn editing_a_served_file_back_applies_only_if_what_it_held_was_in_force() {
    let (database, first) = &deployed();
    let other = database.beside(first, "");
    for version in ["new", "old"] {
        database.home.write("sayso.yaml", &rules(version));
        eventually("the edit is in force", || has(first, version) && has(&other, version));
    }

    other.sayso("apply newer.yaml").exits(0);
    database.home.write("sayso.yaml", &rules("new"));
    eventually("the edit is passed over", || first.log().contains(SUPERSEDED));
    assert!(has(first, "newer") && has(&other, "newer"));
}
