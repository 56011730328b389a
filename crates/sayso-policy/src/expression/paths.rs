//! File paths in policies. All of it is done on the text: no file is looked at, so no link is followed.
//!
//! A path that tools would read in different ways is an error, which never allows.

use cel::common::types::{CelString, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError};

use super::functions::{Arguments, Outcome, boolean, text};

const NORMALIZE: &str = "normalize_path";
const WITHIN: &str = "path_within";

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(NORMALIZE, "normalize_absolute_path", vec![STRING_TYPE], normalize)?;
    env.add_overload(NORMALIZE, "normalize_path_from", vec![STRING_TYPE, STRING_TYPE], normalize)?;
    env.add_overload(WITHIN, "path_within", vec![STRING_TYPE, STRING_TYPE], within)
}

fn normalize<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let segments = match args.iter().filter_map(text).collect::<Vec<_>>().as_slice() {
        [path] => resolve(path, None),
        [path, base] => resolve(base, None).and_then(|base| resolve(path, Some(base))),
        _ => None,
    };
    let path = segments.map(|segments| CelString::from(format!("/{}", segments.join("/"))));
    path.map(CowVal::owned).ok_or_else(|| unclear(NORMALIZE))
}

fn within<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    match args.iter().map(|arg| resolve(text(arg)?, None)).collect::<Vec<_>>().as_slice() {
        [Some(path), Some(folder)] => Ok(boolean(path.starts_with(folder))),
        _ => Err(unclear(WITHIN)),
    }
}

fn unclear(function: &str) -> ExecutionError {
    ExecutionError::function_error(function, "not a plain absolute path")
}

/// The names from the root down, with `.`, `..` and repeated slashes resolved.
fn resolve<'a>(path: &'a str, base: Option<Vec<&'a str>>) -> Option<Vec<&'a str>> {
    let is_trimmed_by_some = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}');
    let is_url = path.split('/').next().is_some_and(|first| first.ends_with(':'));
    if path.trim_matches(is_trimmed_by_some) != path
        || path.starts_with('~')
        || is_url
        || path.contains(|c: char| c == '\\' || c.is_control())
    {
        return None;
    }
    let mut segments = if path.starts_with('/') { Vec::new() } else { base? };
    // A tool may put the path in a URL, whose reader takes some steps differently.
    for segment in path.strip_prefix('/').unwrap_or(path).split('/') {
        match segment {
            "." => {}
            ".." if segments.pop().is_some_and(is_no_name_in_a_url) => return None,
            ".." => {}
            _ if hides_a_step(segment) => return None,
            name => segments.push(name),
        }
    }
    segments.retain(|name| !name.is_empty());
    Some(segments)
}

/// In a URL, `..` takes back an empty name, leaves a drive, and is not read after `?` or `#`.
fn is_no_name_in_a_url(name: &str) -> bool {
    name.contains(['?', '#']) || matches!(name.as_bytes(), [] | [_, b':' | b'|'])
}

fn hides_a_step(segment: &str) -> bool {
    let lower = segment.to_ascii_lowercase();
    lower.split(['?', '#']).next() == Some("..")
        || ["%2e", "%2f", "%5c"].iter().any(|escape| lower.contains(escape))
}
