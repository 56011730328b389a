//! Applying the policy file, beside the tuples that the API writes.

use std::collections::BTreeSet;

use sayso::file::PolicyFile;
use sayso::policy::{Agent, Document};
use sayso::{Applied, Code, TupleChanges};

use super::world::{RULES, World};
use crate::support::{changes, code, document, load};

const MODEL: &str = "
model: |
  model
    schema 1.1
  type user
  type doc
    relations
      define banned: [user]
      define read: [user] but not banned
";

fn counts(applied: &Applied) -> [usize; 3] {
    [applied.added.count, applied.changed.count, applied.removed.count]
}

#[tokio::test]
async fn what_leaves_the_file_is_revoked_and_what_the_api_wrote_stays() {
    let world = World::empty().await;
    let before = "
agents: [{id: bot}]
users: [{id: ed, roles: [editor]}]
roles: {editor: [doc.write]}
tuples: ['doc:1#read@user:ann', 'doc:1#read@agent:bot']
policies: [{name: open, effect: allow, action: list}]";
    assert_eq!(counts(&world.apply(before).await), [6, 0, 0]);
    world.write(&["doc:2#read@user:ann", "doc:2#read@agent:bot"]).await;
    let revoked =
        ["user:ann read doc:1", "user:ed write doc:1", "user:ann list doc:1", "agent:bot read doc:2"];
    for request in revoked {
        assert!(world.allows(request).await, "{request}");
    }

    let mut world = world.reopen().await;
    let applied = world.apply("users: [{id: ed}]").await;
    assert_eq!((counts(&applied), applied.changed.first), ([0, 1, 5], vec!["user ed".to_owned()]));
    for _ in 0..2 {
        for request in revoked {
            assert!(!world.allows(request).await, "{request}");
        }
        assert!(world.allows("user:ann read doc:2").await);
        world = world.reopen().await;
    }
}

#[tokio::test]
async fn the_api_cannot_change_what_the_file_owns() {
    let world = World::empty().await;
    let revision = world.apply("tuples: ['doc:1#read@user:ann']").await.revision;
    let world = world.reopen().await;
    let both = changes(&["doc:2#read@user:ann"], &["doc:1#read@user:ann"]);
    let error = world.admin().change_tuples(both).await.unwrap_err();
    assert_eq!(error.code(), Code::OwnedByFile);
    assert!(error.to_string().contains("sayso.yaml"), "{error}");
    assert!(world.allows("user:ann read doc:1").await && !world.allows("user:ann read doc:2").await);

    // Writing it again takes nothing from the file.
    assert_eq!(world.admin().change_tuples(changes(&["doc:1#read@user:ann"], &[])).await.unwrap(), revision);
    world.apply("").await;
    assert!(!world.allows("user:ann read doc:1").await);
}

#[tokio::test]
async fn the_file_takes_over_a_tuple_that_it_declares() {
    let world = World::empty().await;
    world.write(&["doc:1#read@user:ann"]).await;
    assert_eq!(counts(&world.apply("tuples: ['doc:1#read@user:ann']").await), [0, 1, 0]);
    let world = world.reopen().await;
    assert_eq!(
        code(world.admin().change_tuples(changes(&[], &["doc:1#read@user:ann"])).await),
        Code::OwnedByFile
    );
    world.apply("").await;
    assert!(!world.allows("user:ann read doc:1").await);
}

#[tokio::test]
async fn inline_and_file_tuples_load_together_and_a_repeat_changes_nothing() {
    let world = World::empty().await;
    let policy = "tuples: ['doc:1#read@user:ann', 'doc:2#read@user:ann']\ntuple_file: more.txt";
    let file =
        load(&[("sayso.yaml", policy), ("more.txt", "doc:2#read@user:ann\ndoc:3#read@user:ann")]).unwrap();
    let first = world.admin().apply(file.document.clone()).await.unwrap();
    assert_eq!(counts(&first), [3, 0, 0]);
    assert!(world.allows("user:ann read doc:1").await && world.allows("user:ann read doc:3").await);

    let world = world.reopen().await;
    let second = world.admin().apply(file.document).await.unwrap();
    assert_eq!(second, Applied { revision: first.revision, version: first.version, ..Applied::default() });
    assert_eq!(world.log().await.len(), 1);
    assert_eq!(counts(&world.apply("tuples: []").await), [0, 0, 3]);
}

#[tokio::test]
async fn a_file_of_more_facts_than_one_scan_reads_is_compared_whole() {
    let world = World::empty().await;
    // Upper case, lower case and punctuation: a database that sorts by language would disagree on the order.
    let tuples = |range: std::ops::Range<usize>| Document {
        tuples: range
            .map(|n| format!("doc:{}{n}#read@user:ann", ["a", "B", "_", "é"][n % 4]).parse().unwrap())
            .collect(),
        ..Document::default()
    };
    world.admin().apply(tuples(0..9000)).await.unwrap();
    let world = world.reopen().await;
    assert_eq!(counts(&world.admin().apply(tuples(10..9020)).await.unwrap()), [20, 0, 10]);
    assert_eq!(world.admin().export().await.unwrap().tuples.len(), 9010);
}

#[tokio::test]
async fn a_preview_reports_what_an_apply_does_and_changes_nothing() {
    let world = World::new().await;
    let next = "agents: [{id: bot, status: suspended}, {id: new}]";
    let (rules, logged) = (world.admin().export().await.unwrap(), world.log().await);
    let preview = world.admin().preview(document(next)).await.unwrap();
    assert_eq!((world.admin().export().await.unwrap(), world.log().await), (rules, logged));
    assert_eq!(world.apply(next).await, Applied { revision: preview.revision + 1, replay: None, ..preview });
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_rules_in_force() {
    let world = World::new().await;
    let rules = world.admin().export().await.unwrap();
    assert!(PolicyFile::parse("sayso.yaml", &RULES.replace("require_approval", "aprove")).is_err());
    let mut twice = document("tuples: ['doc:1#read@user:sam']");
    twice.agents = vec![Agent::new("a"), Agent::new("a")];
    for (bad, expected) in [(twice, Code::InvalidRequest), (document("org: globex"), Code::Forbidden)] {
        assert_eq!(code(world.admin().preview(bad.clone()).await), expected);
        assert_eq!(code(world.admin().apply(bad).await), expected);
    }
    assert_eq!(world.admin().export().await.unwrap(), rules);
    assert_eq!(world.reopen().await.admin().export().await.unwrap(), rules);
}

#[tokio::test]
async fn a_model_that_would_strand_a_tuple_is_refused_by_name() {
    let world = World::empty().await;
    world.apply(MODEL).await;
    world.write(&["doc:1#read@user:ann", "doc:1#banned@user:ann"]).await;
    let renamed = || document(&MODEL.replace("banned", "blocked"));
    for result in [world.admin().preview(renamed()).await, world.admin().apply(renamed()).await] {
        let error = result.unwrap_err();
        assert_eq!(error.code(), Code::StrandedTuples);
        assert!(error.to_string().ends_with(": `doc:1#banned@user:ann`"), "{error}");
    }
    assert!(!world.allows("user:ann read doc:1").await);
    world.revoke("doc:1#banned@user:ann").await;
    world.admin().apply(renamed()).await.unwrap();
    assert!(world.reopen().await.allows("user:ann read doc:1").await);
}

#[tokio::test]
async fn tuple_changes_are_all_or_nothing_and_repeatable() {
    let world = World::empty().await;
    let revision = world.apply(MODEL).await.revision;
    let (admin, good) = (world.admin(), "doc:1#read@user:ann");
    for bad in [
        changes(&[good, "doc:1#raed@user:bo"], &[]),
        changes(&[good], &["doc:1#raed@user:bo"]),
        changes(&[good], &[good]),
    ] {
        assert_eq!(code(admin.change_tuples(bad).await), Code::InvalidRequest);
    }
    assert!(!world.allows("user:ann read doc:1").await);
    for _ in 0..2 {
        let repeated = changes(&[good, good], &["doc:9#read@user:ann"]);
        assert_eq!(admin.change_tuples(repeated).await.unwrap(), revision + 1);
    }
    assert_eq!(admin.change_tuples(changes(&[], &[])).await.unwrap(), revision + 1);
}

#[tokio::test]
async fn ids_that_differ_in_case_or_punctuation_stay_apart() {
    let world = World::empty().await;
    world.apply("agents: [{id: bot}, {id: Bot}]\nusers: [{id: mira}]").await;
    world.write(&["doc:plan#viewer@user:Mira", "mcp_tool:shop/get-item#invoke@agent:bot"]).await;
    world.revoke("doc:plan#viewer@user:mira").await;
    let world = world.reopen().await;
    for (request, allowed) in [
        ("user:Mira viewer doc:plan", true),
        ("user:mira viewer doc:plan", false),
        ("user:Mira viewer doc:Plan", false),
        ("agent:bot invoke mcp_tool:shop/get-item", true),
        ("agent:Bot invoke mcp_tool:shop/get-item", false),
        ("agent:bot invoke mcp_tool:shop/get_item", false),
    ] {
        assert_eq!(world.allows(request).await, allowed, "{request}");
    }
}

/// Tuples and agents by the thousand, so that edits move the ends of packs, against plain sets.
#[tokio::test]
async fn any_run_of_edits_and_writes_leaves_what_plain_sets_would() {
    let tuple = |n: u64| format!("doc:{}{}#read@agent:a{}", ["é", "è", "e"][n as usize % 3], n / 7, n % 7);
    let (mut world, mut seed) = (World::empty().await, 1u64);
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % below
    };
    let (mut of_file, mut of_api) = (BTreeSet::new(), BTreeSet::new());
    for edits in [4000, 1, 30, 0, 2000, 5] {
        let mut next = of_file.clone();
        for n in (0..edits).map(|_| random(5000)) {
            _ = next.remove(&n) || next.insert(n);
        }
        let document = Document {
            tuples: next.iter().rev().map(|&n| tuple(n).parse().unwrap()).collect(),
            agents: next.iter().map(|n| Agent::new(&format!("a{n}"))).collect(),
            ..Document::default()
        };
        let (new, taken_over) = (next.difference(&of_file).count(), next.intersection(&of_api).count());
        let expected = [2 * new - taken_over, taken_over, 2 * of_file.difference(&next).count()];
        assert_eq!(counts(&world.admin().apply(document).await.unwrap()), expected);
        (of_api, of_file) = (&of_api - &next, next);

        let written: BTreeSet<_> = (0..200).map(|_| random(5000)).collect();
        let write = written.iter().map(|&n| tuple(n).parse().unwrap()).collect();
        world.admin().change_tuples(TupleChanges { write, delete: Vec::new() }).await.unwrap();
        of_api.extend(&written - &of_file);
        for n in (0..20).map(|_| random(5000)) {
            let deleted = world.admin().change_tuples(changes(&[], &[&tuple(n)])).await;
            assert_eq!(deleted.err().map(|error| error.code()), of_file.get(&n).map(|_| Code::OwnedByFile));
            of_api.remove(&n);
        }
        let live = world.admin().export().await.unwrap();
        let tuples: BTreeSet<_> = live.tuples.iter().map(ToString::to_string).collect();
        assert_eq!(
            (tuples, live.agents.len()),
            (of_file.union(&of_api).map(|&n| tuple(n)).collect(), of_file.len())
        );
        world = world.reopen().await;
        assert_eq!(world.admin().export().await.unwrap(), live);
    }
}

#[tokio::test]
async fn an_edit_beside_a_user_or_an_agent_ends_nothing_of_theirs() {
    let world = World::empty().await;
    world.admin().create_agent(Some("taken"), Default::default()).await.unwrap();
    world.apply("users: [{id: ann}, {id: bo}]\nagents: [{id: bot}]").await;
    let tokens = [world.token("agent:bot", &[]).await, world.token("agent:taken", &[]).await];
    let session = world.use_link(&world.user("ann").console_link(None).await.unwrap().secret).await.unwrap();
    let entry = world.admin().listed_agent("bot").unwrap().entry;
    world.advance(1);
    world.apply("users: [{id: ann}]\nagents: [{id: bot}, {id: taken}]").await;
    for token in tokens {
        world.authenticate(&token.secret).await.unwrap();
    }
    world.resume(&session.secret).unwrap();
    assert_eq!(world.admin().listed_agent("bot").unwrap().entry, entry);
}
