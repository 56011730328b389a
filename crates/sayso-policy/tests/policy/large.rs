//! Worlds big enough for chunked sets, the two-ended search and the reuse of names.

use std::collections::{BTreeSet, HashMap, HashSet};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sayso_policy::{Answer, Doubt, Fact, ObjectRef, Page, Paged, Snapshot, Subject, Tuple, limits};

use crate::support::{HEADER, on_small_stack, pages, subject, tuple, with};
use crate::worlds::{pick, seeds};

fn snapshot(model: &str, tuples: impl IntoIterator<Item = String>) -> Snapshot {
    let model = Fact::Model(format!("{HEADER}{model}").parse().unwrap());
    with(
        &Snapshot::default(),
        [model].into_iter().chain(tuples.into_iter().map(|one| Fact::Tuple(tuple(&one)))),
    )
}

fn check(snapshot: &Snapshot, who: &str, set: &str) -> Answer {
    let (object, relation) = set.split_once('#').unwrap();
    snapshot.relations(None).check(&subject(who), relation, &object.parse().unwrap()).unwrap()
}

/// One relation `r<n>` of a model made of unions.
struct Union {
    usersets: [usize; 2],
    computed: Option<usize>,
    from_parent: Option<usize>,
}

struct Unions {
    relations: Vec<Union>,
    /// Pairs of a subject and the `object#relation` that it is put in.
    tuples: BTreeSet<(String, String)>,
}

impl Unions {
    fn new(rng: &mut StdRng, count: usize) -> Self {
        let relations = (0..count).map(|at| {
            // Mostly later relations, so that the slots in play narrow as a search goes down.
            let mut next = || rng.random_range(if at % 5 == 4 { at - 2 } else { at }..count.min(at + 4));
            let (usersets, computed, from_parent) = ([next(), (at + 1).min(count - 1)], next(), next());
            Union {
                usersets,
                computed: Some(computed).filter(|&to| to > at && rng.random_bool(0.5)),
                from_parent: Some(from_parent).filter(|_| rng.random_bool(0.4)),
            }
        });
        Self { relations: relations.collect(), tuples: BTreeSet::new() }
    }

    fn model(&self) -> String {
        let mut text = "type g\n relations\n  define parent: [g]\n  define gate: r0 but not r1\n".to_owned();
        for (at, Union { usersets, computed, from_parent }) in self.relations.iter().enumerate() {
            let usersets: String = BTreeSet::from(*usersets).iter().map(|to| format!(", g#r{to}")).collect();
            text += &format!("  define r{at}: [user, user:*{usersets}]");
            text.extend(computed.map(|to| format!(" or r{to}")));
            text.extend(from_parent.map(|to| format!(" or r{to} from parent")));
            text += "\n";
        }
        text
    }

    /// Adds one feature: a wide object, a subject in many sets, a long chain, or scattered tuples.
    fn grow(&mut self, rng: &mut StdRng, names: usize) {
        let (mut at, mut hub) = (rng.random_range(0..self.relations.len()), rng.random_range(0..8));
        let (feature, user) = (rng.random_range(0..6), rng.random_range(0..8));
        for _ in 0..if feature == 4 { 150 } else { pick(rng, &[20, 100, 700]) } {
            let to = pick(rng, &self.relations[at].usersets);
            let [one, other] = [(); 2].map(|()| rng.random_range(0..names));
            self.tuples.insert(match feature {
                0 => (format!("g:{one}#r{to}"), format!("g:{hub}#r{at}")),
                1 => (format!("g:{hub}#r{to}"), format!("g:{one}#r{at}")),
                2 => (format!("user:{one}"), format!("g:{hub}#r{at}")),
                3 => (format!("user:{user}"), format!("g:{one}#r{at}")),
                4 => {
                    let link = (format!("g:{one}#r{to}"), format!("g:{hub}#r{at}"));
                    (hub, at) = (one, to);
                    link
                }
                _ if one % 200 == 0 => ("user:*".into(), format!("g:{other}#r{at}")),
                _ => (format!("g:{one}"), format!("g:{other}#parent")),
            });
        }
        let at = if feature == 4 { at } else { rng.random_range(0..self.relations.len()) };
        self.tuples.insert((format!("user:{user}"), format!("g:{hub}#r{at}")));
    }

    /// Every `object#relation` that a subject is in, by a plain walk over strings.
    fn held(&self, who: &str) -> HashSet<String> {
        let above = |subject: &str| {
            let (subject, from) = (subject.to_owned(), (subject.to_owned(), String::new()));
            self.tuples.range(from..).take_while(move |(one, _)| *one == subject).map(|(_, set)| set.clone())
        };
        let mut pending: Vec<String> =
            if who.contains('#') { vec![who.into()] } else { above(who).chain(above("user:*")).collect() };
        let mut held = HashSet::new();
        while let Some(set) = pending.pop() {
            if !held.insert(set.clone()) {
                continue;
            }
            let (object, relation) = set.split_once("#r").unwrap();
            let relation = relation.parse().ok();
            pending.extend(above(&set));
            for (at, union) in self.relations.iter().enumerate() {
                pending.extend((union.computed == relation).then(|| format!("{object}#r{at}")));
                if union.from_parent == relation {
                    pending.extend(above(object).map(|child| child.replace("parent", &format!("r{at}"))));
                }
            }
        }
        held
    }

    fn compare(&self, snapshot: &Snapshot, rng: &mut StdRng, names: usize, answers: &mut [usize; 2]) {
        let (relations, all): (_, Vec<_>) = (snapshot.relations(None), self.tuples.iter().collect());
        let usersets: Vec<_> = all.iter().map(|(_, set)| set).filter(|set| set.contains("#r")).collect();
        for turn in 0..5 {
            let who = match turn {
                0 => pick(rng, &usersets).clone(),
                1 => format!("user:{}", rng.random_range(0..names)),
                _ => format!("user:{}", rng.random_range(0..8)),
            };
            let held = self.held(&who);
            for turn in 0..120 {
                let set = match turn % 2 {
                    0 => pick(rng, &usersets).clone(),
                    _ => {
                        format!("g:{}#r{}", rng.random_range(0..8), rng.random_range(0..self.relations.len()))
                    }
                };
                assert_eq!(check(snapshot, &who, &set), held.contains(&set).into(), "{who} in {set}");
                answers[usize::from(held.contains(&set))] += 1;
                if turn < 2 && !who.contains('#') {
                    let (object, relation) = set.split_once('#').unwrap();
                    let all = relations
                        .subjects(&object.parse().unwrap(), relation, "user", None, Page::ALL)
                        .unwrap();
                    assert_eq!(all.everyone || all.subjects.contains(&subject(&who)), held.contains(&set));
                }
            }
            let on = |relation: &str| -> BTreeSet<&str> {
                held.iter().filter_map(|set| set.strip_suffix(relation)?.strip_suffix('#')).collect()
            };
            let some = pick(rng, &usersets).split_once('#').unwrap().1;
            for (relation, expected) in [(some, on(some)), ("gate", &on("r0") - &on("r1"))] {
                let listed =
                    pages(500, |page| relations.objects(&subject(&who), relation, "g", page)).unwrap();
                assert!(listed.iter().map(ToString::to_string).eq(expected), "{who} {relation}");
            }
        }
    }
}

fn stored(snapshot: &Snapshot) -> BTreeSet<(String, String)> {
    let pair = |one: Tuple| (one.subject().to_string(), format!("{}#{}", one.object(), one.relation()));
    snapshot.tuples().map(pair).collect()
}

#[test]
fn wide_and_deep_unions_equal_a_plain_walk_through_growth_and_removal() {
    const NAMES: usize = 4000;
    let (mut answers, mut widest, mut busiest) = ([0; 2], 0, 0);
    for seed in seeds(4) {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut world = Unions::new(&mut rng, [3, 140, 6, 12][seed as usize % 4]);
        let mut current = snapshot(&world.model(), []);
        for kept in [1.0, 0.7, 0.05] {
            let (old, before) = (current.clone(), world.tuples.clone());
            world.tuples.retain(|_| rng.random_bool(kept));
            (0..14).for_each(|_| world.grow(&mut rng, NAMES));
            let (mut editor, fact) =
                (old.edit(), |(who, set): &_| Fact::Tuple(tuple(&format!("{set}@{who}"))));
            before.difference(&world.tuples).for_each(|gone| editor.remove(&fact(gone)));
            world.tuples.difference(&before).for_each(|new| editor.put(fact(new)).unwrap());
            current = editor.finish();
            assert!(stored(&current) == world.tuples && stored(&old) == before, "seed {seed}");
            world.compare(&current, &mut rng, NAMES, &mut answers);

            let (mut down, mut up) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
            for (who, set) in &world.tuples {
                *down.entry(set).or_default() += 1;
                *up.entry(who).or_default() += 1;
            }
            (widest, busiest) =
                (down.into_values().fold(widest, usize::max), up.into_values().fold(busiest, usize::max));
        }
    }
    assert!(
        answers.iter().all(|&count| count > 500) && widest > 512 && busiest > 512,
        "{answers:?} {widest} {busiest}"
    );
}

#[test]
fn a_large_set_takes_inserts_and_removals_anywhere() {
    const SIZE: usize = 4000;
    // Naming everyone first fixes their order, so that later writes land in the middle of the set.
    let member = |group: &str, id: usize| Fact::Tuple(tuple(&format!("group:{group}#member@user:{id}")));
    let mut current = with(&Snapshot::default(), (0..SIZE).map(|id| member("all", id)));
    let (mut rng, mut inside) = (StdRng::seed_from_u64(0), vec![false; SIZE]);
    for (range, chance) in [(0..SIZE, 0.9), (1000..3000, 0.0), (0..SIZE, 0.5), (0..SIZE, 0.0), (0..SIZE, 0.1)]
    {
        let (mut editor, mut ids) = (current.edit(), Vec::from_iter(range));
        ids.shuffle(&mut rng);
        for id in ids {
            inside[id] = rng.random_bool(chance);
            match inside[id] {
                true => editor.put(member("some", id)).unwrap(),
                false => editor.remove(&member("some", id)),
            }
        }
        current = editor.finish();
        for (id, &inside) in inside.iter().enumerate() {
            assert_eq!(check(&current, &format!("user:{id}"), "group:some#member"), inside.into(), "{id}");
        }
    }
}

#[test]
fn a_name_is_forgotten_with_its_last_tuple_and_its_number_grants_nothing_more() {
    let member = |id: usize| Fact::Tuple(tuple(&format!("group:{}#member@user:{id}", id % 7)));
    let mut editor = with(&Snapshot::default(), (0..6000).map(member)).edit();
    (0..6000).filter(|id| id % 3 != 0).for_each(|id| editor.remove(&member(id)));
    let snapshot = with(&editor.finish(), (6000..9000).map(member));
    let group: ObjectRef = "group:0".parse().unwrap();
    let listed = pages(5, |page| {
        let holders = snapshot.relations(None).subjects(&group, "member", "user", None, page);
        holders.map(|holders| Paged { items: holders.subjects, next: holders.next })
    });
    let members = (0..9000).step_by(7).filter(|id| id % 3 == 0 || *id >= 6000).map(|id| format!("user:{id}"));
    assert!(listed.unwrap().iter().map(ToString::to_string).eq(members.collect::<BTreeSet<_>>()));
    for id in 0..9000 {
        let kept = id % 3 == 0 || id >= 6000;
        assert_eq!(snapshot.standing(Subject::User(&id.to_string())).is_ok(), kept, "{id}");
        assert_eq!(check(&snapshot, &format!("user:{id}"), &format!("group:{}#member", id % 7)), kept.into());
        assert_eq!(
            check(&snapshot, &format!("user:{id}"), &format!("group:{}#member", (id + 1) % 7)),
            Answer::No
        );
    }
}

#[test]
fn a_chain_of_ten_thousand_groups_is_checked_listed_and_explained() {
    const LAST: usize = 9_999;
    // The second model excludes at every level; the first only at the top.
    for (member, bob_keeps) in
        [("[user, group#member]", LAST + 1), ("[user, group#member] but not banned", LAST - 5000)]
    {
        on_small_stack(move || {
            let model = format!(
                "type group\n relations\n  define banned: [user]\n  define member: {member}\n\
                 type doc\n relations\n  define blocked: [group#member]\n  define viewer: [user:*] but not blocked"
            );
            let chain = (0..LAST).map(|at| format!("group:{at}#member@group:{}#member", at + 1));
            let ends = [
                format!("group:{LAST}#member@user:ann"),
                format!("group:{LAST}#member@user:bob"),
                "group:5000#banned@user:bob".into(),
                "doc:1#viewer@user:*".into(),
                "doc:1#blocked@group:0#member".into(),
            ];
            let (snapshot, bob_arrives) = (snapshot(&model, chain.chain(ends)), bob_keeps > LAST);
            for (who, arrives) in [("user:ann", true), ("user:bob", bob_arrives), ("user:eve", false)] {
                assert_eq!(check(&snapshot, who, "group:0#member"), arrives.into(), "{who}");
                assert_eq!(check(&snapshot, who, "doc:1#viewer"), (!arrives).into(), "{who}");
            }
            let (relations, top) = (snapshot.relations(None), "group:0".parse::<ObjectRef>().unwrap());
            let groups =
                |who| relations.objects(&subject(who), "member", "group", Page::ALL).unwrap().items.len();
            assert_eq!((groups("user:ann"), groups("user:bob")), (LAST + 1, bob_keeps));
            let members = relations.subjects(&top, "member", "user", None, Page::ALL).unwrap();
            let viewers =
                relations.subjects(&"doc:1".parse().unwrap(), "viewer", "user", None, Page::ALL).unwrap();
            assert_eq!(members.subjects.len(), 1 + usize::from(bob_arrives));
            assert_eq!((viewers.everyone, viewers.except), (true, members.subjects));
            let printed = relations.explain(&subject("user:ann"), "member", &top).unwrap().to_string();
            assert!(printed.starts_with("allow") && printed.lines().count() < 50, "{printed}");
        });
    }
}

#[test]
fn a_group_of_two_hundred_thousand_is_checked_and_listed() {
    const SIZE: usize = 200_000;
    let model = "type group\n relations\n  define member: [user]\n\
                 type doc\n relations\n  define banned: [user]\n  define viewer: [group#member] but not banned";
    let members = (0..SIZE).map(|id| format!("group:all#member@user:{id}"));
    let snapshot = snapshot(
        model,
        members.chain(["doc:1#viewer@group:all#member".into(), "doc:1#banned@user:7".into()]),
    );
    for (id, views) in [(0, true), (7, false), (SIZE / 2, true), (SIZE - 1, true), (SIZE, false)] {
        assert_eq!(check(&snapshot, &format!("user:{id}"), "doc:1#viewer"), views.into(), "{id}");
    }
    let viewers =
        |page| snapshot.relations(None).subjects(&"doc:1".parse().unwrap(), "viewer", "user", None, page);
    assert_eq!(viewers(Page::ALL).unwrap().subjects.len(), SIZE - 1);
    let page = viewers(Page { after: "69999", limit: 2 }).unwrap();
    assert_eq!(
        (page.subjects, page.next),
        (vec![subject("user:70"), subject("user:700")], Some("700".into()))
    );
}

#[test]
fn nesting_past_the_limit_is_a_doubt_and_never_an_answer() {
    on_small_stack(|| {
        let layers =
            (1..=2 * limits::GRAPH_NESTING).map(|at| format!("  define r{at}: r0 but not r{}\n", at - 1));
        let model = format!("type doc\n relations\n  define r0: [user]\n{}", layers.collect::<String>());
        let snapshot = snapshot(&model, ["doc:1#r0@user:ann".into()]);
        assert_eq!(check(&snapshot, "user:ann", "doc:1#r98"), Answer::Yes);
        assert_eq!(check(&snapshot, "user:ann", "doc:1#r97"), Answer::No);
        for relation in ["r199", "r200"] {
            assert_eq!(
                check(&snapshot, "user:ann", &format!("doc:1#{relation}")),
                Answer::Unknown(Doubt::TooComplex)
            );
            let asked = sayso_policy::Request::new(Subject::User("ann"), relation, "doc", "1");
            assert_eq!(snapshot.search_resources(&asked, Page::ALL), Err(Doubt::TooComplex));
            assert_eq!(snapshot.search_subjects(&asked, Page::ALL), Err(Doubt::TooComplex));
            assert!(snapshot.explain(&asked).to_string().contains("than the limit"));
        }
    });
}

#[test]
fn a_check_on_a_warm_thread_allocates_nothing() {
    let model = "type group\n relations\n  define member: [user, group#member]\n\
                 type doc\n relations\n  define parent: [doc]\n  define banned: [group#member]\n\
                 \x20 define viewer: [user:*, group#member] or viewer from parent\n  define read: viewer but not banned";
    let shares = (0..600).map(|at| format!("doc:root#viewer@group:{at}#member"));
    let rest = [
        "doc:1#parent@doc:root",
        "group:599#member@group:inner#member",
        "group:inner#member@user:ann",
        "group:inner#member@user:bob",
        "group:out#member@user:bob",
        "group:out#member@user:eve",
        "doc:1#banned@group:out#member",
    ];
    let snapshot = snapshot(model, shares.chain(rest.map(String::from)));
    let (relations, doc) = (snapshot.relations(None), "doc:1".parse().unwrap());
    for (id, views, reads) in [("ann", true, true), ("bob", true, false), ("eve", false, false)] {
        for (relation, expected) in [("viewer", views), ("read", reads)] {
            let who = subject(&format!("user:{id}"));
            let ask = || {
                assert_eq!(relations.check(&who, relation, &doc), Ok(expected.into()));
                let asked = sayso_policy::Request::new(Subject::User(id), relation, "doc", "1");
                assert_eq!(snapshot.decide(&asked).is_allow(), expected);
            };
            ask();
            assert_eq!(allocation_counter::measure(ask).count_total, 0, "{id} {relation}");
        }
    }
    let allocates = || drop(std::hint::black_box(Box::new(1)));
    assert_eq!(allocation_counter::measure(allocates).count_total, 1, "the counter is not counting");
}

#[test]
fn a_search_lists_nobody_whose_check_passes_the_nesting_limit() {
    on_small_stack(|| {
        let layers = (1..=200).map(|at| format!("  define r{at}: r{} but not banned\n", at - 1));
        let start = "type doc\n relations\n  define r0: [user]\n  define banned: [user]\n";
        let snapshot =
            snapshot(&format!("{start}{}", layers.collect::<String>()), ["doc:1#r0@user:ann".into()]);
        for relation in (95..105).chain([200]).map(|at| format!("r{at}")) {
            let asked = sayso_policy::Request::new(Subject::User("ann"), &relation, "doc", "1");
            let listed =
                snapshot.search_subjects(&asked, Page::ALL).is_ok_and(|found| found.items == ["ann"]);
            assert_eq!(listed, snapshot.decide(&asked).is_allow(), "{relation}");
        }
    });
}

#[test]
fn members_that_sort_after_many_others_are_all_listed() {
    let others = (0..3000).map(|id| format!("doc:other#viewer@user:m{id}"));
    let members: BTreeSet<_> =
        (0..400).map(|id| format!("{}{id}", if id < 20 { "a" } else { "z" })).collect();
    let tuples = others.chain(members.iter().map(|id| format!("doc:1#viewer@user:{id}")));
    let snapshot = snapshot("type doc\n relations\n  define viewer: [user]\n", tuples);
    let asked = sayso_policy::Request::new(Subject::User(""), "viewer", "doc", "1");
    for limit in [1, 7, 1000] {
        assert_eq!(
            pages(limit, |page| snapshot.search_subjects(&asked, page)).unwrap(),
            Vec::from_iter(members.clone())
        );
    }
}
