//! Whether any text in a value could name a path. These are for deny rules, so they err towards yes:
//! the tool's working folder, its file system's idea of case and its handling of escapes are unknown.

use cel::common::types::{CelList, CelMap, CelString, DYN_TYPE, STRING_TYPE};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError};
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::functions::{Arguments, Outcome, boolean, text};

const PATH: &str = "mentions_path";
const FOLDER: &str = "mentions_folder_of";

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(PATH, PATH, vec![DYN_TYPE, STRING_TYPE], |args| any(PATH, &args, Path::leads_into))?;
    env.add_overload(FOLDER, FOLDER, vec![DYN_TYPE, STRING_TYPE], |args| any(FOLDER, &args, Path::is_above))
}

fn any<'b, 'v>(function: &str, args: &Arguments<'b, 'v>, names: fn(&Path, &Path) -> bool) -> Outcome<'b, 'v> {
    let written = args.last().and_then(text).unwrap_or_default();
    let reading = if written.contains('\\') { Reading::Windows } else { Reading::Posix };
    let sought = Some(Path::new(written, reading)).filter(|sought| !sought.names.is_empty());
    let Some((value, sought)) = args.first().zip(sought) else {
        return Err(ExecutionError::function_error(function, "not a path"));
    };
    let readings = [Reading::Posix, Reading::Windows, Reading::Url];
    let could_name = |text: &str| {
        let paths = readings.into_iter().map(|reading| Path::new(text, reading));
        let mut paths = paths.chain(Path::of_standard_url(text));
        !text.is_empty() && paths.any(|path| names(&path, &sought))
    };
    Ok(boolean(any_text(&**value, &could_name)))
}

/// Keys too: some tools take a map from paths to contents.
fn any_text(value: &dyn Val, test: &dyn Fn(&str) -> bool) -> bool {
    if let Some(list) = value.downcast_ref::<CelList>() {
        return list.iter().any(|item| any_text(&**item, test));
    }
    if let Some(map) = value.downcast_ref::<CelMap>() {
        return map.iter().any(|(key, member)| any_text(key.inner(), test) || any_text(&**member, test));
    }
    value.downcast_ref::<CelString>().is_some_and(|text| test(text.inner()))
}

struct Path {
    /// In lower case, with `.` and `..` resolved.
    names: Vec<String>,
    is_absolute: bool,
}

/// How a text is taken apart. What is a step up in one way is a name in another, so each is tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Posix,
    /// Either slash divides, a name's last dots and spaces are dropped, and `:` begins a stream.
    Windows,
    /// It ends at `?`, `#` or NUL, and its escapes are resolved.
    Url,
}

impl Path {
    fn new(text: &str, reading: Reading) -> Self {
        let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}'));
        let is_url = |(scheme, _): &(&str, &str)| scheme.eq_ignore_ascii_case("file");
        let text = match reading {
            Reading::Url => {
                let path = text.split_once(':').filter(is_url).map_or(text, |(_, path)| path);
                percent_decode_str(path.split(['?', '#', '\0']).next().unwrap_or_default())
                    .decode_utf8_lossy()
            }
            Reading::Posix | Reading::Windows => text.into(),
        };
        let divides = |c| c == '/' || c == '\\' && reading == Reading::Windows;
        let mut names = Vec::new();
        for name in text.strip_prefix("~/").unwrap_or(&text).split(divides) {
            match name {
                "" | "." => {}
                ".." => _ = names.pop(),
                _ if reading == Reading::Windows => {
                    names.push(fold(name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' '])));
                }
                _ => names.push(fold(name)),
            }
        }
        Self { names, is_absolute: text.starts_with(divides) }
    }

    /// The URL standard drops tabs and line ends, and resolves `..` before it does escapes or `//`.
    fn of_standard_url(text: &str) -> Option<Self> {
        let has_scheme = text.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"));
        let scheme = if text.starts_with('/') { "file://" } else { has_scheme.then_some("")? };
        Some(Self::new(Url::parse(&format!("{scheme}{text}")).ok()?.path(), Reading::Url))
    }

    /// Whether it could be `sought`, or lie below that.
    fn leads_into(&self, sought: &Self) -> bool {
        let mut ends = (0..sought.names.len()).filter_map(|from| sought.names.get(from..));
        has_run(&self.names, &sought.names)
            || !self.is_absolute && ends.any(|end| self.names.starts_with(end))
    }

    /// Whether it could be `sought`, or a folder above that.
    fn is_above(&self, sought: &Self) -> bool {
        if self.is_absolute {
            sought.names.starts_with(&self.names)
        } else {
            self.names.is_empty() || has_run(&sought.names, &self.names)
        }
    }
}

/// INVARIANT: `run` is not empty.
fn has_run(names: &[String], run: &[String]) -> bool {
    names.windows(run.len()).any(|window| window == run)
}

/// File systems differ in which cases, and which spellings of an accent, are one name. So all are.
fn fold(name: &str) -> String {
    const LONGEST_NAME: usize = 1024;
    if name.len() > LONGEST_NAME {
        return String::new();
    }
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let is_drawn = |c: &char| !matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    name.to_uppercase().to_lowercase().nfd().filter(is_drawn).collect()
}
