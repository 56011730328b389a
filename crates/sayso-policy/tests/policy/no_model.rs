//! The world with no model, and the built-in MCP types, against the reference.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sayso_policy::model::language::{Source, parse};
use sayso_policy::{Fact, Page, Snapshot};

use crate::reference::{Reference, Row, object_of, type_of};
use crate::support::{Truth, subject};
use crate::worlds::{pick, seeds};

/// The reference is given the built-in meaning as a model, and each tool's server as a tuple.
#[test]
fn with_no_model_relations_mean_their_tuples_and_tools_inherit() {
    let list = "[user, user:*, agent, team#member, mcp_server#invoke, mcp_tool#invoke]";
    let text = format!(
        "model\n schema 1.1\ntype team\n relations\n  define member: {list}\n\
         type mcp_server\n relations\n  define invoke: {list}\n\
         type mcp_tool\n relations\n  define parent: [mcp_server]\n  define invoke: {list} or invoke from parent"
    );
    let syntax = parse(Source { file: "model", text: &text }).unwrap();
    let servers = ["mcp_server:s#invoke", "mcp_server:t#invoke"];
    let tools =
        ["mcp_tool:s/1#invoke", "mcp_tool:s/2/x#invoke", "mcp_tool:t/1#invoke", "mcp_tool:lone#invoke"];
    let sets = [&servers[..], &tools, &["team:1#member", "team:2#member"]].concat();
    let subjects = [&sets[..], &["user:1", "user:2", "agent:1", "user:*"]].concat();
    let row = |set: &str, user: &str| {
        let (object, relation) = set.split_once('#').unwrap();
        Row { object: object.into(), relation: relation.into(), user: user.into(), condition: None }
    };
    for seed in seeds(15) {
        let mut rng = StdRng::seed_from_u64(seed);
        let (mut snapshot, mut rows) = (Snapshot::default(), Vec::<Row>::new());
        for _ in 0..5 {
            let mut editor = snapshot.edit();
            rows.extract_if(.., |_| rng.random_bool(0.4))
                .for_each(|old| editor.remove(&Fact::Tuple(old.tuple())));
            for _ in 0..rng.random_range(0..8) {
                let new = match rng.random_bool(0.1) {
                    true => row(&pick(&mut rng, &tools).replace("invoke", "parent"), "mcp_server:t"),
                    false => row(pick(&mut rng, &sets), pick(&mut rng, &subjects)),
                };
                editor.put(Fact::Tuple(new.tuple())).unwrap();
                rows.retain(|old| *old != new);
                rows.push(new);
            }
            snapshot = editor.finish();
            let stored: BTreeSet<_> = snapshot.tuples().map(|tuple| tuple.to_string()).collect();
            assert_eq!(stored, rows.iter().map(Row::key).collect());

            let named = [("s/1", "s"), ("s/2/x", "s"), ("t/1", "t")].map(|(tool, server)| {
                row(&format!("mcp_tool:{tool}#parent"), &format!("mcp_server:{server}"))
            });
            let all = [&rows[..], &named].concat();
            let asked = sets.iter().map(|set| object_of(set));
            let reference = Reference::new(&syntax, &all, asked, |_| Truth::True);
            let relations = snapshot.relations(None);
            let is_named = |object: &str| rows.iter().any(|row| row.key().contains(&format!("{object}#")));
            for who in &subjects {
                let held = reference.held(who);
                for (object, relation) in sets.iter().map(|set| set.split_once('#').unwrap()) {
                    let (holds, target) =
                        (held.truth(object, relation) == Truth::True, object.parse().unwrap());
                    let case = format!("{who} {relation} {object} {stored:?}");
                    assert_eq!(
                        relations.check(&subject(who), relation, &target).unwrap(),
                        holds.into(),
                        "{case}"
                    );

                    let objects =
                        relations.objects(&subject(who), relation, type_of(object), Page::ALL).unwrap();
                    let listed = objects.items.contains(&target);
                    assert!(
                        listed == holds || holds && type_of(object) == "mcp_tool" && !is_named(object),
                        "{case}"
                    );

                    let of = who.split_once('#').map(|(_, of)| of);
                    let holders = relations.subjects(&target, relation, type_of(who), of, Page::ALL).unwrap();
                    assert_eq!(holders.everyone || holders.subjects.contains(&subject(who)), holds, "{case}");
                }
            }
        }
    }
}
