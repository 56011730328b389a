//! Checks and listings on the two shapes that hurt: very deep, and very wide.

use std::time::Instant;

use anyhow::{Result, ensure};
use sayso::policy::{Answer, Fact, Model, ObjectRef, Page, Request, Snapshot, Subject, SubjectRef};
use serde_json::json;

const MODEL: &str = "
model
  schema 1.1
type user
type group
  relations
    define member: [user, group#member]
type doc
  relations
    define viewer: [group#member]
    define banned: [user]
    define reader: viewer but not banned
";
const DEPTH: usize = 10_000;
const WIDTH: usize = 1_000_000;
const PAGE: Page<'static> = Page { after: "", limit: 1000 };

/// Its name, how many results it must have, and the asking of it.
type Question<'a> = (&'a str, usize, &'a dyn Fn() -> Result<usize>);

pub(crate) fn run() -> Result<()> {
    let nested = (1..DEPTH).map(|at| format!("group:g{}#member@group:g{at}#member", at - 1));
    let members = (0..DEPTH).map(|at| format!("group:g{at}#member@user:u{at}"));
    shape("10,000 nested groups", nested.chain(members), DEPTH, DEPTH)?;
    shape("a group of a million", (0..WIDTH).map(|at| format!("group:g0#member@user:u{at}")), WIDTH, 1)
}

/// The last of `users` is in `groups` groups, and the first is banned.
fn shape(name: &str, tuples: impl Iterator<Item = String>, users: usize, groups: usize) -> Result<()> {
    let mut editor = Snapshot::default().edit();
    editor.put(Fact::Model(MODEL.parse::<Model>().map_err(sayso::Error::from)?))?;
    for tuple in tuples.chain(["doc:d#viewer@group:g0#member".into(), "doc:d#banned@user:u0".into()]) {
        editor.put(Fact::Tuple(tuple.parse()?))?;
    }
    let snapshot = editor.finish();
    let (relations, doc): (_, ObjectRef) = (snapshot.relations(None), "doc:d".parse()?);
    let last: SubjectRef = format!("user:u{}", users - 1).parse()?;
    let search = Request::new(Subject::User(""), "reader", "doc", "d");
    let subjects =
        |relation, page| anyhow::Ok(relations.subjects(&doc, relation, "user", None, page)?.subjects.len());

    let questions: [Question<'_>; 7] = [
        ("check the last member", 1, &|| Ok((relations.check(&last, "reader", &doc)? == Answer::Yes).into())),
        ("list that member's groups", groups, &|| {
            Ok(relations.objects(&last, "member", "group", Page::ALL)?.items.len())
        }),
        ("list members, first 1,000", PAGE.limit, &|| subjects("viewer", PAGE)),
        ("list members, all", users, &|| subjects("viewer", Page::ALL)),
        ("list members under `but not`, first 1,000", PAGE.limit, &|| subjects("reader", PAGE)),
        ("list members under `but not`, all", users - 1, &|| subjects("reader", Page::ALL)),
        ("subject search under `but not`, all", users - 1, &|| {
            Ok(snapshot.search_subjects(&search, Page::ALL)?.items.len())
        }),
    ];
    for (question, expected, ask) in questions {
        let mut times = Vec::new();
        for _ in 0..3 {
            let started = Instant::now();
            ensure!(ask()? == expected, "wrong answer to `{question}` on {name}");
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        println!("{}", json!({"shape": name, "question": question, "results": expected, "ms": times.get(1)}));
    }
    Ok(())
}
