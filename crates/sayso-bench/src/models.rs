//! Any model, filled with random tuples. Its listings, searches and explanations must agree with its checks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sayso::file::PolicyFile;
use sayso::policy::model::language::{self, Source};
use sayso::policy::model::syntax::{Form, ParameterType, Restriction, Syntax};
use sayso::policy::{
    Answer, Fact, Model, ObjectRef, Outcome, Page, Request, Snapshot, Subject, SubjectRef, Tuple,
    TupleCondition, json,
};
use serde_json::{Value, json};

use crate::timing::{PAGE, Sheet};
use crate::workload::Recipe;

const USERS: usize = 10_000;
/// Objects of a type that no tuple can name as its subject, such as documents.
const LEAVES: usize = 10_000;
/// Objects of any other type, such as groups and folders.
const BRANCHES: usize = 500;
const QUESTIONS: usize = 200;

struct Question<'a> {
    user: SubjectRef,
    relation: &'a str,
    object: ObjectRef,
    holds: bool,
}

/// Each file is a model, or a policy file that has one.
pub(crate) fn run(files: &[PathBuf], recipe: Recipe, round: Duration) -> Result<()> {
    for file in files {
        let text = match file.extension().is_some_and(|end| end == "fga") {
            true => std::fs::read_to_string(file)?,
            false => {
                PolicyFile::load(file)?.document.rules().model.clone().context("the file has no model")?
            }
        };
        let parse = |text: &str| language::parse(Source { file: "model", text }).map_err(sayso::Error::from);
        let mut syntax = parse(&text)?;
        // Decisions are about users, so in a model that has none the first type becomes that.
        if let Some(first) =
            syntax.types.first().filter(|_| syntax.types.iter().all(|kind| kind.name.text != "user"))
        {
            syntax = parse(&text.replace(&first.name.text, "user"))?;
        }
        let mut world = World::new(&syntax, recipe);
        let snapshot = world.fill()?;
        let questions = world.questions(&snapshot)?;
        let name = format!("{}, {} tuples", file.display(), snapshot.tuples().count());
        ask(&snapshot, &world.context, &questions, Sheet::new(name, recipe.scale.get(), round))?;
    }
    Ok(())
}

fn ask(
    snapshot: &Snapshot,
    context: &json::Object,
    questions: &[Question<'_>],
    mut sheet: Sheet,
) -> Result<()> {
    let relations = snapshot.relations(Some(context));
    let request = |Question { user, relation, object, .. }: &Question<'_>,
                   use_it: &dyn Fn(&Request<'_>) -> Result<bool>| {
        let user = Subject::User(user.object().map_or("", ObjectRef::id));
        use_it(&Request::new(user, relation, object.kind(), object.id()).context(context))
    };
    // A page that ends before the id cannot say whether it is listed.
    let beyond = |id: &str, next: &Option<String>| next.as_deref().is_some_and(|next| id > next);

    sheet.time_each("decide", questions, |one| {
        request(one, &|request| Ok(snapshot.decide(request).is_allow() == one.holds))
    })?;
    sheet.time_each("explain", questions, |one| {
        request(one, &|request| Ok((snapshot.explain(request).decision == Outcome::Allow) == one.holds))
    })?;
    sheet.time_each("objects", questions, |one| {
        let page = relations.objects(&one.user, one.relation, one.object.kind(), PAGE)?;
        Ok(beyond(one.object.id(), &page.next) || page.items.contains(&one.object) == one.holds)
    })?;
    sheet.time_each("users", questions, |one| {
        let page = relations.subjects(&one.object, one.relation, "user", None, PAGE)?;
        let listed = page.subjects.contains(&one.user) || page.everyone && !page.except.contains(&one.user);
        Ok(beyond(one.user.object().map_or("", ObjectRef::id), &page.next) || listed == one.holds)
    })?;
    sheet.time_each("subject_search", questions, |one| {
        request(one, &|request| {
            let (page, id) = (snapshot.search_subjects(request, PAGE)?, request.subject.id());
            Ok(beyond(id, &page.next) || page.items.iter().any(|found| found == id) == one.holds)
        })
    })?;
    sheet.time_each("resource_search", questions, |one| {
        request(one, &|request| {
            let (page, id) = (snapshot.search_resources(request, PAGE)?, request.resource_id);
            Ok(beyond(id, &page.next) || page.items.iter().any(|found| found == id) == one.holds)
        })
    })?;
    sheet.time_each("action_search", questions, |one| {
        request(one, &|request| {
            Ok(snapshot.search_actions(request, Page::ALL)?.items.iter().any(|name| name == one.relation)
                == one.holds)
        })
    })?;
    sheet.print();
    Ok(())
}

struct World<'a> {
    syntax: &'a Syntax,
    /// How many objects each type has.
    counts: HashMap<&'a str, usize>,
    /// Every condition's first parameter. Tuples carry the others.
    context: json::Object,
    rng: StdRng,
}

impl<'a> World<'a> {
    fn new(syntax: &'a Syntax, Recipe { seed, scale }: Recipe) -> Self {
        let mut counts: HashMap<_, _> = syntax.types.iter().map(|kind| (&*kind.name.text, LEAVES)).collect();
        let admitted =
            syntax.types.iter().flat_map(|kind| &kind.relations).flat_map(|relation| &relation.admits);
        counts.extend(admitted.map(|entry| (&*entry.subject_type.text, BRANCHES)).chain([("user", USERS)]));
        counts.values_mut().for_each(|count| *count *= scale.get());
        let firsts = syntax.conditions.iter().filter_map(|condition| condition.parameters.first());
        let context = firsts.map(|(name, declared)| (name.text.clone(), sample(declared))).collect();
        Self { syntax, counts, context, rng: StdRng::seed_from_u64(seed) }
    }

    fn count(&self, kind: &str) -> usize {
        self.counts.get(kind).copied().unwrap_or(1)
    }

    fn fill(&mut self) -> Result<Snapshot> {
        let mut editor = Snapshot::default().edit();
        editor.put(Fact::Model(Model::new(self.syntax).map_err(sayso::Error::from)?))?;
        for kind in &self.syntax.types {
            let (name, count) = (&*kind.name.text, self.count(&kind.name.text));
            for (relation, entry) in
                kind.relations.iter().flat_map(|one| one.admits.iter().map(move |entry| (one, entry)))
            {
                for at in 0..count {
                    for subject in self.subjects(name, at, entry) {
                        let tuple: Tuple = format!("{name}:{at}#{}@{subject}", relation.name.text).parse()?;
                        editor.put(Fact::Tuple(tuple.with_condition(self.condition(entry))))?;
                    }
                }
            }
        }
        Ok(editor.finish())
    }

    /// Whom one object names under one entry of a `[...]` list. Objects of one type form a tree.
    fn subjects(&mut self, kind: &str, at: usize, entry: &Restriction) -> Vec<String> {
        let of = &*entry.subject_type.text;
        let (count, own_count) = (self.count(of), self.count(kind));
        let ids: Vec<usize> = match (&entry.form, of == kind) {
            (Form::Wildcard, _) => {
                return self.rng.random_bool(0.01).then(|| format!("{of}:*")).into_iter().collect();
            }
            (Form::Concrete, true) => at.checked_sub(1).map(|before| before / 4).into_iter().collect(),
            (Form::Userset(_), true) => (at * 4 + 1..count).take(4).collect(),
            (Form::Concrete, false) if of != "user" => vec![self.rng.random_range(0..count)],
            (_, false) => {
                let most = 2 * (count / own_count).max(1);
                (0..self.rng.random_range(0..=most)).map(|_| self.rng.random_range(0..count)).collect()
            }
        };
        let set = if let Form::Userset(relation) = &entry.form {
            format!("#{}", relation.text)
        } else {
            String::new()
        };
        ids.into_iter().map(|id| format!("{of}:{id}{set}")).collect()
    }

    fn condition(&self, entry: &Restriction) -> Option<TupleCondition> {
        let name = &entry.condition.as_ref()?.text;
        let parameters = &self.syntax.conditions.iter().find(|known| known.name.text == *name)?.parameters;
        let context = parameters.iter().skip(1).map(|(name, declared)| (name.text.clone(), sample(declared)));
        Some(TupleCondition { name: name.clone(), context: context.collect() })
    }

    /// Every other one is about a user who is listed for the object, if there is one.
    fn questions(&mut self, snapshot: &Snapshot) -> Result<Vec<Question<'a>>> {
        let types = self.syntax.types.iter();
        let all: Vec<_> = types.flat_map(|kind| kind.relations.iter().map(move |one| (kind, one))).collect();
        let (relations, mut questions) = (snapshot.relations(Some(&self.context)), Vec::new());
        for turn in 0..QUESTIONS {
            let (kind, relation) = all.choose(&mut self.rng).context("the model has no relations")?;
            let (kind, relation) = (&*kind.name.text, &*relation.name.text);
            let [object, user] = [kind, "user"].map(|kind| (kind, self.count(kind)));
            let [object, user] =
                [object, user].map(|(kind, count)| format!("{kind}:{}", self.rng.random_range(0..count)));
            let object: ObjectRef = object.parse()?;
            let listed = relations.subjects(&object, relation, "user", None, PAGE)?.subjects;
            let listed = listed.choose(&mut self.rng).filter(|_| turn % 2 == 0);
            let user = listed.cloned().map_or_else(|| user.parse(), Ok)?;
            let holds = relations.check(&user, relation, &object)? == Answer::Yes;
            ensure!(
                holds || listed.is_none(),
                "{user} is listed for {object}#{relation}, and does not hold it"
            );
            let is_known =
                user.object().is_some_and(|user| snapshot.standing(Subject::User(user.id())).is_ok());
            questions.extend(is_known.then_some(Question { user, relation, object, holds }));
        }
        ensure!(!questions.is_empty(), "no tuple of the model names a user");
        Ok(questions)
    }
}

fn sample(declared: &ParameterType) -> Value {
    match declared {
        ParameterType::Bool => json!(true),
        ParameterType::Int | ParameterType::Uint | ParameterType::Double | ParameterType::Any => json!(1),
        ParameterType::String => json!("10.0.0.0/8"),
        ParameterType::IpAddress => json!("10.0.0.1"),
        ParameterType::Duration => json!("1h"),
        ParameterType::Timestamp => json!("2030-01-01T00:00:00Z"),
        ParameterType::List(item) => json!([sample(item)]),
        ParameterType::Map(item) => json!({"key": sample(item)}),
    }
}
