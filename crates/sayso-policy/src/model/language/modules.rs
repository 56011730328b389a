//! Merges the files of a modular model.

use std::collections::{HashMap, HashSet};

use super::Source;
use super::parser::{self, Header};
use super::report::Report;
use super::validate::check_duplicates;
use crate::Problem;
use crate::model::syntax::Syntax;

pub(super) fn read(sources: &[Source], report: &mut Report) -> Syntax {
    let mut syntax = Syntax::default();
    let mut extensions_by_file = Vec::new();
    for &source in sources {
        let file = parser::read(source, Header::Module, report);
        syntax.types.extend(file.types);
        syntax.conditions.extend(file.conditions);
        extensions_by_file.push(file.extensions);
    }
    // A type lost to a syntax error would be blamed on every file that extends it.
    if !report.is_empty() {
        return syntax;
    }

    let places: HashMap<String, usize> =
        syntax.types.iter().enumerate().rev().map(|(place, ty)| (ty.name.text.clone(), place)).collect();
    for extensions in extensions_by_file {
        let mut extended = HashSet::new();
        for extension in extensions {
            let name = extension.name;
            let Some(ty) = places.get(&name.text).and_then(|&place| syntax.types.get_mut(place)) else {
                let known = syntax.types.iter().map(|ty| ty.name.text.as_str());
                let problem = report.unknown("type", &name.text, known);
                report.add(problem.at(name.span));
                continue;
            };
            ty.relations.extend(extension.relations);
            if !extended.insert(name.text) {
                let problem = Problem::new(format!("type `{}` is extended twice in one file", ty.name.text));
                report.add(problem.help("put the relations under one `extend type`").at(name.span));
            }
        }
    }
    check_duplicates(&syntax, report);
    syntax
}
