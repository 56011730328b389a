//! Gathering the tuples of the files that a policy file names.

use std::collections::HashMap;
use std::sync::Arc;

use sayso_policy::{Document, Fact, Problem, Tuple};

use super::packed::Packing;
use super::written::Written;
use super::{Loader, PackedDocument, Reader, Text, beside, no_value, tuples, yaml};
use crate::state::rows::TUPLE;
use crate::store::{FactRow, StoreError};

/// How much of a file is in memory at once, if its lines can be read apart.
const PIECE_BYTES: u64 = 1 << 20;

/// A tuple file's name, and the path at which the policy file gives it.
pub(super) struct Named {
    name: String,
    path: Vec<String>,
}

impl Named {
    pub(super) fn all(within: &[&str], one: &Option<String>, many: &[String]) -> Vec<Self> {
        let named = |name: &String, keys: &[&str]| Self {
            name: name.clone(),
            path: within.iter().chain(keys).map(ToString::to_string).collect(),
        };
        let many = many.iter().enumerate().map(|(at, name)| named(name, &["tuple_files", &at.to_string()]));
        one.iter().map(|name| named(name, &["tuple_file"])).chain(many).collect()
    }
}

impl Loader {
    /// Packs a document together with the tuples of its files.
    pub(super) fn pack(
        &mut self,
        policy: &Text,
        document: Document,
        files: &[Named],
        fits: impl Fn(&Tuple) -> Result<(), Problem>,
    ) -> Result<PackedDocument, Problem> {
        let mut packing = Packing::new(document).map_err(unpackable)?;
        self.each_tuple(policy, files, |tuple| {
            fits(&tuple).and_then(|()| packing.push(&Fact::Tuple(tuple)).map_err(unpackable))
        });
        let (document, conflicts) = packing.finish().map_err(unpackable)?;
        if self.problems.is_empty() && !conflicts.is_empty() {
            self.place_conflicts(policy, files, conflicts);
        }
        Ok(document)
    }

    /// Reads the tuples again, to find where those with these keys are given a second condition.
    fn place_conflicts(&mut self, policy: &Text, files: &[Named], keys: Vec<String>) {
        let twice =
            |tuple: &str| Problem::new(format!("`{tuple}` is listed twice, with different conditions"));
        let unplaced = keys.first().map(|key| twice(key.strip_prefix(TUPLE).unwrap_or(key)));
        let mut bodies: HashMap<_, _> = keys.into_iter().map(|key| (key, None)).collect();
        let mut agrees = |tuple: Tuple| {
            let FactRow { key, body, .. } = FactRow::of_tuple(&tuple, true).map_err(unpackable)?;
            let first = bodies.get_mut(&key).map(|first| first.get_or_insert_with(|| Arc::clone(&body)));
            if first.is_none_or(|first| *first == body) { Ok(()) } else { Err(twice(&tuple.to_string())) }
        };
        yaml::parse::<Written>(policy)
            .into_iter()
            .flat_map(|written| written.tuples)
            .for_each(|inline| _ = agrees(inline));
        self.each_tuple(policy, files, agrees);
        // A file may have changed since it was first read.
        self.problems.extend(unplaced.filter(|_| self.problems.is_empty()));
    }

    /// What `take` finds wrong with a tuple is reported at that tuple's place.
    pub(super) fn each_tuple(
        &mut self,
        policy: &Text,
        files: &[Named],
        mut take: impl FnMut(Tuple) -> Result<(), Problem>,
    ) {
        for Named { name, path } in files {
            let read = match name.is_empty() {
                true => Err(no_value(
                    path.iter().rfind(|key| key.starts_with("tuple_file")).map_or("", |key| key),
                )),
                false => self.open(&beside(policy, name)).and_then(|file| self.each_in(file, &mut take)),
            };
            read.unwrap_or_else(|problem| self.report_at(policy, path, problem));
        }
    }

    fn each_in(
        &mut self,
        mut file: Reader,
        mut take: impl FnMut(Tuple) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let piece_bytes = if tuples::has_one_to_a_line(&file.path) { PIECE_BYTES } else { u64::MAX };
        let mut piece = file.next(piece_bytes)?;
        loop {
            let problems = tuples::read(&piece, &mut take);
            if !problems.is_empty() {
                self.problems.extend(problems);
                self.keep(piece);
            }
            piece = file.next(piece_bytes)?;
            if piece.text.is_empty() {
                return Ok(());
            }
        }
    }
}

fn unpackable(error: StoreError) -> Problem {
    Problem::new(error.to_string())
}
