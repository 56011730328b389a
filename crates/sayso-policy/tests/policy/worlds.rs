//! Small, dense, random models and tuples.

use std::ops::Range;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sayso_policy::model::language::{Source, parse};
use sayso_policy::model::syntax::{Form, Syntax};
use sayso_policy::{Fact, Model, Snapshot, json};
use serde_json::{Value, json};

use crate::reference::{Reference, Row, RowCondition};
use crate::support::{HEADER, Truth, object, with};

pub(crate) const TYPES: [&str; 2] = ["doc", "group"];
pub(crate) const RELATIONS: [&str; 3] = ["a", "b", "c"];
/// No tuple names the last of each type.
pub(crate) const OBJECTS: [&str; 8] =
    ["doc:1", "doc:2", "doc:3", "doc:9", "group:1", "group:2", "group:3", "group:9"];
/// Users and agents share ids, to catch any mixing of the two.
pub(crate) const PEOPLE: [&str; 6] = ["user:1", "user:2", "user:9", "agent:1", "agent:2", "agent:9"];

/// The seeds of a property test. `SAYSO_SEEDS=20` runs twenty times as many.
pub(crate) fn seeds(count: u64) -> Range<u64> {
    0..count * std::env::var("SAYSO_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

pub(crate) fn pick<T: Copy>(rng: &mut StdRng, items: &[T]) -> T {
    *items.choose(rng).unwrap()
}

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) syntax: Syntax,
    pub(crate) model: Model,
    pub(crate) rows: Vec<Row>,
    pub(crate) context: json::Object,
    /// How many objects of each type, and how many people, its tuples choose among.
    ids: [usize; 2],
}

impl World {
    pub(crate) fn new(seed: u64) -> (Self, StdRng) {
        Self::of_size(seed, 10..45, [3, 2])
    }

    pub(crate) fn of_size(seed: u64, rows: Range<i32>, ids: [usize; 2]) -> (Self, StdRng) {
        let mut rng = StdRng::seed_from_u64(seed);
        let (syntax, model) = model(&mut rng);
        let mut world = Self { syntax, model, rows: Vec::new(), context: context(&mut rng, 0.7), ids };
        for _ in 0..rng.random_range(rows) {
            let row = world.row(&mut rng);
            world.put(row);
        }
        (world, rng)
    }

    /// A tuple that the model admits.
    pub(crate) fn row(&self, rng: &mut StdRng) -> Row {
        loop {
            let of_type = self.syntax.types.choose(rng).unwrap();
            let Some(relation) = of_type.relations.choose(rng) else { continue };
            let Some(entry) = relation.admits.choose(rng) else { continue };
            let kind = &entry.subject_type.text;
            let [objects, people] = self.ids.map(|most| 1..=most as i32);
            let id = rng.random_range(if TYPES.contains(&kind.as_str()) { objects.clone() } else { people });
            let row = Row {
                object: format!("{}:{}", of_type.name.text, rng.random_range(objects)),
                relation: relation.name.text.clone(),
                user: match &entry.form {
                    Form::Concrete => format!("{kind}:{id}"),
                    Form::Wildcard => format!("{kind}:*"),
                    Form::Userset(relation) => format!("{kind}:{id}#{}", relation.text),
                },
                condition: (entry.condition.as_ref()).map(|name| {
                    let mut context = context(rng, 0.4);
                    context.retain(|parameter, _| *parameter == name.text.replace("if_", ""));
                    RowCondition { name: name.text.clone(), context }
                }),
            };
            if row.user != format!("{}#{}", row.object, row.relation) {
                return row;
            }
        }
    }

    pub(crate) fn put(&mut self, row: Row) {
        self.rows.retain(|other| other.key() != row.key());
        self.rows.push(row);
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let tuples = self.rows.iter().map(|row| Fact::Tuple(row.tuple()));
        with(&Snapshot::default(), [Fact::Model(self.model.clone())].into_iter().chain(tuples))
    }

    pub(crate) fn reference(&self) -> Reference<'_> {
        Reference::new(&self.syntax, &self.rows, OBJECTS, |condition| {
            let parameter = condition.name.replace("if_", "");
            let value = condition.context.get(&parameter).or(self.context.get(&parameter));
            value.and_then(Value::as_bool).map_or(Truth::Unknown, Truth::from)
        })
    }
}

impl std::fmt::Debug for World {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "\n{}\ncontext {}", self.syntax, json!(self.context))?;
        self.rows.iter().try_for_each(|row| match &row.condition {
            Some(condition) => {
                writeln!(f, "{} with {} {}", row.key(), condition.name, json!(condition.context))
            }
            None => writeln!(f, "{}", row.key()),
        })
    }
}

/// Each of the two parameters is given with this chance.
pub(crate) fn context(rng: &mut StdRng, chance: f64) -> json::Object {
    let mut context = object(json!({"x": rng.random_bool(0.6), "y": rng.random_bool(0.6)}));
    context.retain(|_, _| rng.random_bool(chance));
    context
}

/// A valid model. Some are plain unions, and some use every operator and conditions.
pub(crate) fn model(rng: &mut StdRng) -> (Syntax, Model) {
    let operators = pick(
        rng,
        &[&["or"][..], &["or", "or", "and", "but not"], &["or", "but not"], &["or", "and", "but not"]],
    );
    let conditional = pick(rng, &[0.0, 0.15, 0.4]);
    loop {
        let mut writer = Writer { rng, operators, conditional };
        let mut text = format!("{HEADER}type user\ntype agent\n");
        for name in TYPES {
            let parents = writer.list(&["doc", "group"], 2);
            text += &format!("type {name}\n  relations\n    define parent: {parents}\n");
            for relation in RELATIONS {
                text += &format!("    define {relation}: {}\n", writer.rewrite(relation, 2, true));
            }
        }
        text += "condition if_x(x: bool) {\n x\n}\ncondition if_y(y: bool) {\n y\n}\n";
        let syntax = parse(Source { file: "model", text: &text }).unwrap();
        if let Ok(model) = Model::new(&syntax) {
            return (syntax, model);
        }
    }
}

struct Writer<'a> {
    rng: &'a mut StdRng,
    operators: &'a [&'a str],
    conditional: f64,
}

impl Writer<'_> {
    fn list(&mut self, forms: &[&str], most: usize) -> String {
        let mut entries = Vec::new();
        for _ in 0..most {
            let condition = match self.rng.random_bool(self.conditional) {
                true => pick(self.rng, &[" with if_x", " with if_y"]),
                false => "",
            };
            entries.push(format!("{}{condition}", pick(self.rng, forms)));
        }
        entries.sort();
        entries.dedup();
        format!("[{}]", entries.join(", "))
    }

    /// Only the first operand may be a list.
    fn rewrite(&mut self, own: &str, depth: usize, first: bool) -> String {
        const FORMS: [&str; 13] = [
            "user", "user", "user", "agent", "user:*", "agent:*", "group:*", "group", "group#a", "group#b",
            "group#c", "doc#a", "doc#b",
        ];
        if depth > 0 && self.rng.random_bool(if depth == 2 { 0.8 } else { 0.3 }) {
            let operator = pick(self.rng, self.operators);
            let count = if operator == "but not" { 2 } else { self.rng.random_range(2..=3) };
            let parts: Vec<_> = (0..count).map(|at| self.rewrite(own, depth - 1, first && at == 0)).collect();
            let joined = parts.join(&format!(" {operator} "));
            return if depth == 2 { joined } else { format!("({joined})") };
        }
        match pick(self.rng, &RELATIONS) {
            _ if first && self.rng.random_bool(0.85) => self.list(&FORMS, 5),
            other if other != own && self.rng.random_bool(if other < own { 0.8 } else { 0.2 }) => {
                other.into()
            }
            any => format!("{any} from parent"),
        }
    }
}
