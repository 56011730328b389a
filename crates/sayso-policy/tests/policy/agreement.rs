//! The engine against the reference, on random worlds.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::seq::SliceRandom;
use sayso_policy::{
    Answer, Doubt, Fact, ObjectRef, Outcome, Page, Paged, Reason, Relations, Snapshot, SubjectRef,
    Unanswered, json,
};

use crate::reference::{Held, Row, admits, filter_of, type_of};
use crate::support::{Truth, pages, subject, tuple, with};
use crate::worlds::{self, OBJECTS, PEOPLE, RELATIONS, TYPES, World, pick, seeds};

/// How often each interesting case came up.
#[derive(Debug, Default)]
struct Reached(BTreeMap<&'static str, usize>);

impl Reached {
    fn note(&mut self, case: &'static str, happened: bool) {
        *self.0.entry(case).or_default() += usize::from(happened);
    }

    fn assert_all(&self, cases: usize) {
        assert!(self.0.len() == cases && self.0.values().all(|&count| count >= 3), "{self:?}");
    }
}

/// Every subject of a filter such as `user` or `group#a`.
fn subjects_of(filter: &str) -> Vec<String> {
    let (kind, relation) = filter.split_at(filter.find('#').unwrap_or(filter.len()));
    let all = PEOPLE.iter().chain(&OBJECTS).filter(|one| type_of(one) == kind);
    let wildcard = relation.is_empty().then(|| format!("{kind}:*"));
    all.map(|one| format!("{one}{relation}")).chain(wildcard).collect()
}

fn targets() -> impl Iterator<Item = (&'static str, &'static str)> {
    OBJECTS.into_iter().flat_map(|object| RELATIONS.map(|relation| (object, relation)))
}

fn check(relations: Relations<'_>, who: &str, relation: &str, object: &str) -> Answer {
    relations.check(&subject(who), relation, &object.parse().unwrap()).unwrap()
}

fn truth(answer: &Answer) -> Truth {
    match answer {
        Answer::Yes => Truth::True,
        Answer::No => Truth::False,
        Answer::Unknown(_) => Truth::Unknown,
    }
}

/// The value of every check for a fair sample of subjects.
fn answers(snapshot: &Snapshot, context: &json::Object) -> Vec<Truth> {
    let relations = snapshot.relations(Some(context));
    let all = ["user:1", "user:2", "agent:1", "user:*", "group:1#a"].into_iter();
    all.flat_map(|who| {
        targets().map(move |(object, relation)| truth(&check(relations, who, relation, object)))
    })
    .collect()
}

fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Compares every check and listing about the subjects of these filters.
fn compare(world: &World, snapshot: &Snapshot, filters: &[&str], limit: usize, reached: &mut Reached) {
    let (reference, relations) = (world.reference(), snapshot.relations(Some(&world.context)));
    for filter in filters {
        let held: BTreeMap<_, _> =
            subjects_of(filter).into_iter().map(|who| (who.clone(), reference.held(&who))).collect();
        for (who, held) in &held {
            for (object, relation) in targets() {
                let answer = check(relations, who, relation, object);
                assert_eq!(
                    truth(&answer),
                    held.truth(object, relation),
                    "{who} {relation} {object}{world:?}"
                );
                reached.note("an allow", answer == Answer::Yes && !who.contains('#'));
                reached.note("a userset allowed", answer == Answer::Yes && !who.starts_with(object));
                reached.note("a paradox", answer == Answer::Unknown(Doubt::Paradox));
                reached.note("a missing parameter", matches!(answer, Answer::Unknown(Doubt::Missing { .. })));
            }
            compare_objects(world, relations, who, held, limit, reached);
        }
        for target in targets() {
            compare_subjects(world, relations, target, &held, limit, reached);
        }
    }
}

/// A listing fails exactly when it is `open`.
fn settled<T>(world: &World, listing: Result<T, Unanswered>, open: bool, reached: &mut Reached) -> Option<T> {
    reached.note("a listing in doubt", open);
    assert_eq!(listing.is_err(), open, "{:?}{world:?}", listing.err());
    listing.ok()
}

fn compare_objects(
    world: &World,
    relations: Relations<'_>,
    who: &str,
    held: &Held<'_>,
    limit: usize,
    reached: &mut Reached,
) {
    for (kind, relation) in TYPES.into_iter().flat_map(|kind| RELATIONS.map(|relation| (kind, relation))) {
        let all = OBJECTS.into_iter().filter(|object| type_of(object) == kind);
        let listing = pages(limit, |page| relations.objects(&subject(who), relation, kind, page));
        let open = all.clone().any(|object| check(relations, who, relation, object).settled().is_err());
        let Some(listed) = settled(world, listing, open, reached) else { continue };
        let expected = texts(all.filter(|object| held.truth(object, relation) == Truth::True));
        reached.note("several pages", expected.len() > limit);
        assert_eq!(texts(listed), expected, "objects of {who} {relation}{world:?}");
    }
}

fn compare_subjects(
    world: &World,
    relations: Relations<'_>,
    (object, relation): (&str, &str),
    held: &BTreeMap<String, Held<'_>>,
    limit: usize,
    reached: &mut Reached,
) {
    let filter = filter_of(held.keys().next().unwrap());
    let (kind, of) = filter.split_once('#').map_or((&*filter, None), |(kind, of)| (kind, Some(of)));
    let (target, mut everyone) = (object.parse::<ObjectRef>().unwrap(), false);
    let listing = pages(limit, |page| {
        let holders = relations.subjects(&target, relation, kind, of, page)?;
        everyone = holders.everyone;
        let marked = |all: Vec<SubjectRef>, holds| all.into_iter().map(move |one| (one.to_string(), holds));
        let items = marked(holders.subjects, true).chain(marked(holders.except, false)).collect();
        Ok(Paged { items, next: holders.next })
    });
    let open = held.keys().any(|who| check(relations, who, relation, object).settled().is_err())
        || world.reference().subjects_below(object, relation, &filter).is_none();
    let Some(listed) = settled(world, listing, open, reached) else { return };
    let named: BTreeMap<String, bool> = listed.iter().cloned().collect();
    assert!(named.len() == listed.len() && named.keys().all(|who| held.contains_key(who)), "{listed:?}");
    reached.note("everyone except", named.values().any(|holds| !holds));
    assert!(everyone || named.values().all(|&holds| holds));
    for (who, held) in held {
        let expected = held.truth(object, relation) == Truth::True;
        assert_eq!(*named.get(who).unwrap_or(&everyone), expected, "{who} in {object}#{relation}{world:?}");
    }
}

#[test]
fn checks_and_listings_equal_the_reference() {
    let mut reached = Reached::default();
    for seed in seeds(100) {
        let (world, mut rng) = World::new(seed);
        let other = pick(&mut rng, &["agent", "group", "group#a", "group#b", "doc#a"]);
        compare(&world, &world.snapshot(), &["user", other], rng.random_range(1..4), &mut reached);
    }
    reached.assert_all(7);
}

/// Here walks branch enough to be pruned, and listings have enough subjects to take their shortcuts.
#[test]
fn checks_and_listings_equal_the_reference_in_crowded_worlds() {
    const IDS: [usize; 2] = [7, 12];
    let mut reached = Reached::default();
    for seed in seeds(24) {
        let (mut world, mut rng) = World::of_size(seed, 100..450, IDS);
        world.context = worlds::context(&mut rng, if seed % 4 == 0 { 0.5 } else { 1.0 });
        let (snapshot, reference) = (world.snapshot(), world.reference());
        let relations = snapshot.relations(Some(&world.context));
        let names = |kind: &str, set: &str, most: usize| -> BTreeSet<String> {
            (1..=most).map(|id| format!("{kind}:{id}{set}")).collect()
        };
        let (kind, of) = if seed % 3 == 2 { ("group", Some("a")) } else { ("user", None) };
        let subjects = if of.is_some() { names(kind, "#a", IDS[0]) } else { names(kind, "", IDS[1]) };
        let held: BTreeMap<_, _> = subjects.iter().map(|who| (who, reference.held(who))).collect();
        for (object_type, relation) in TYPES.into_iter().flat_map(|kind| RELATIONS.map(|name| (kind, name))) {
            let objects = names(object_type, "", IDS[0]);
            for (who, held) in &held {
                for object in &objects {
                    let answer = truth(&check(relations, who, relation, object));
                    assert_eq!(answer, held.truth(object, relation), "{who} {relation} {object}{world:?}");
                }
                let listing = pages(2, |page| relations.objects(&subject(who), relation, object_type, page));
                let expected = objects.iter().filter(|object| held.truth(object, relation) == Truth::True);
                if let Ok(listed) = listing {
                    reached.note("many objects", listed.len() > 4);
                    assert_eq!(texts(listed), texts(expected), "objects of {who} {relation}{world:?}");
                }
            }
            for object in &objects {
                let listing = relations.subjects(&object.parse().unwrap(), relation, kind, of, Page::ALL);
                let Ok(holders) = listing else { continue };
                reached.note("some subjects", (3..8).contains(&holders.subjects.len()));
                for (who, held) in &held {
                    let who = subject(who);
                    let listed =
                        holders.subjects.contains(&who) || holders.everyone && !holders.except.contains(&who);
                    assert_eq!(
                        listed,
                        held.truth(object, relation) == Truth::True,
                        "{who} in {object}#{relation}{world:?}"
                    );
                }
            }
        }
    }
    reached.assert_all(2);
}

#[test]
fn edits_equal_a_fresh_load_and_leave_old_snapshots_alone() {
    let mut reached = Reached::default();
    for seed in seeds(25) {
        let (mut world, mut rng) = World::new(seed);
        let (mut snapshot, mut history) = (world.snapshot(), Vec::new());
        for _ in 0..4 {
            history.push((snapshot.clone(), snapshot.to_document(), answers(&snapshot, &world.context)));
            let mut editor = snapshot.edit();
            for _ in 0..rng.random_range(1..30) {
                let mut row = world.row(&mut rng);
                if rng.random_bool(0.04) {
                    (world.syntax, world.model) = worlds::model(&mut rng);
                    editor.put(Fact::Model(world.model.clone())).unwrap();
                } else if rng.random_bool(0.5) {
                    let replaces = |old: &Row| old.key() == row.key() && old.condition != row.condition;
                    reached.note("a condition replaced", world.rows.iter().any(replaces));
                    editor.put(Fact::Tuple(row.tuple())).unwrap();
                    world.put(row);
                } else {
                    if !world.rows.is_empty() && rng.random_bool(0.8) {
                        row = world.rows[rng.random_range(0..world.rows.len())].clone();
                    }
                    editor.remove(&Fact::Tuple(tuple(&row.key())));
                    world.rows.retain(|other| other.key() != row.key());
                }
            }
            snapshot = editor.finish();
            reached.note("a stranded tuple", world.rows.iter().any(|row| !admits(&world.syntax, row)));
            for row in (0..20).map(|_| world.row(&mut rng)) {
                assert_eq!(
                    snapshot.has_tuple(&row.tuple()),
                    world.rows.iter().any(|one| one.key() == row.key())
                );
            }
            let fresh = world.snapshot();
            assert_eq!(snapshot.to_document(), fresh.to_document(), "{world:?}");
            assert_eq!(answers(&snapshot, &world.context), answers(&fresh, &world.context), "{world:?}");
        }
        compare(&world, &snapshot, &["user"], 2, &mut Reached::default());
        for (old, document, before) in history {
            assert_eq!((old.to_document(), answers(&old, &world.context)), (document, before));
        }
    }
    reached.assert_all(2);
}

#[test]
fn the_order_of_tuples_and_model_is_irrelevant() {
    for seed in seeds(60) {
        let (world, mut rng) = World::new(seed);
        let mut facts: Vec<_> = world.rows.iter().map(|row| Fact::Tuple(row.tuple())).collect();
        facts.push(Fact::Model(world.model.clone()));
        facts.shuffle(&mut rng);
        let shuffled = with(&Snapshot::default(), facts);
        assert_eq!(
            answers(&shuffled, &world.context),
            answers(&world.snapshot(), &world.context),
            "{world:?}"
        );
    }
}

#[test]
fn a_contextual_tuple_acts_as_a_stored_one_and_hides_none() {
    let mut reached = Reached::default();
    for seed in seeds(30) {
        let (mut world, mut rng) = World::new(seed);
        let stored = world.snapshot();
        let before = answers(&stored, &world.context);
        let extra: Vec<Row> = (0..12).map(|_| world.row(&mut rng)).collect();
        let twin = |new: &Row| world.rows.iter().any(|old| old.key() == new.key() && old != new);
        reached.note("a twin of a stored tuple", extra.iter().any(twin));
        let widened = stored.with_tuples(&extra.iter().map(Row::tuple).collect::<Vec<_>>()).unwrap();
        world.rows.extend(extra);
        compare(&world, &widened, &["user"], 2, &mut Reached::default());
        assert_eq!(answers(&stored, &world.context), before);
    }
    reached.assert_all(1);
}

#[test]
fn withholding_context_only_turns_answers_unknown() {
    let mut reached = Reached::default();
    for seed in seeds(60) {
        let (world, mut rng) = World::new(seed);
        let (snapshot, whole) = (world.snapshot(), worlds::context(&mut rng, 1.0));
        let mut less = whole.clone();
        less.retain(|_, _| rng.random_bool(0.3));
        for (object, relation) in targets() {
            let [less, whole] = [&less, &whole]
                .map(|context| check(snapshot.relations(Some(context)), "user:1", relation, object));
            assert!(
                less != Answer::Unknown(Doubt::Paradox) || whole != Answer::Yes,
                "{object}#{relation}{world:?}"
            );
        }
        for (whole, less) in answers(&snapshot, &whole).into_iter().zip(answers(&snapshot, &less)) {
            assert!(less == whole || less == Truth::Unknown, "{world:?}");
            reached.note("an allow lost", whole == Truth::True && less != whole);
            reached.note("a deny put in doubt", whole == Truth::False && less != whole);
        }
    }
    reached.assert_all(2);
}

fn tuples_in(reasons: &[Reason]) -> Vec<String> {
    reasons.iter().flat_map(|one| one.tuple.clone().into_iter().chain(tuples_in(&one.children))).collect()
}

#[test]
fn explanations_cite_real_tuples_and_suggest_ones_that_grant() {
    let mut reached = Reached::default();
    for seed in seeds(40) {
        let (world, mut rng) = World::new(seed);
        let (snapshot, who) = (world.snapshot(), pick(&mut rng, &["user:1", "user:2", "agent:1"]));
        let real: BTreeSet<String> = world.rows.iter().map(Row::key).collect();
        let relations = snapshot.relations(Some(&world.context));
        for (object, relation) in targets() {
            let explanation = relations.explain(&subject(who), relation, &object.parse().unwrap()).unwrap();
            let allowed = check(relations, who, relation, object) == Answer::Yes;
            assert_eq!(explanation.decision == Outcome::Allow, allowed);
            let (cause, suggestions) = explanation.reasons.split_at(1);
            let cited = tuples_in(cause);
            assert!(cited.iter().all(|one| real.contains(one)), "{explanation}{world:?}");
            let names_subject = |one: &String| one.ends_with(who) || one.ends_with(":*");
            assert!(!allowed || cited.iter().any(names_subject), "{explanation}{world:?}");
            reached.note("a long proof", allowed && cited.len() > 2);
            reached.note("an obstacle", !allowed && !cited.is_empty());
            for suggested in tuples_in(suggestions) {
                let mended = with(&snapshot, [Fact::Tuple(tuple(&suggested))]);
                let answer = check(mended.relations(Some(&world.context)), who, relation, object);
                assert_eq!(answer, Answer::Yes, "{explanation}{world:?}");
                reached.note("a distant suggestion", !suggested.starts_with(object));
            }
        }
    }
    reached.assert_all(3);
}
