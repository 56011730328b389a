//! All that the command prints. Agents write some of it, so nothing reaches a terminal unescaped.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write as _};

use anyhow::Result;
use comfy_table::{Table, presets};
use sayso::policy::{Explanation, Reason};
pub(crate) use sayso::visible;
use serde::Serialize;

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints `value` for a script, or else what `for_people` makes of it.
    pub(crate) fn show<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<()> {
        print(&if self.json { serde_json::to_string_pretty(value)? } else { for_people(value) })
    }

    pub(crate) fn deleted(self, what: &str) -> Result<()> {
        self.show(&serde_json::json!({"deleted": true}), |_| format!("Deleted {}.", visible(what)))
    }

    /// With `--json`, a script finds `{error, message}` where it looks for the result.
    pub(crate) fn error(self, error: &anyhow::Error) {
        let message = format!("{error:#}");
        note(format!("error: {message}"));
        if self.json {
            let code = match (error.downcast_ref(), error.downcast_ref::<sayso::Error>()) {
                (Some(sayso_client::Error::Refused { code, .. }), _) => *code,
                (Some(sayso_client::Error::Unanswered { .. }), _) => Some(sayso::Code::Unavailable),
                (_, own) => own.map(sayso::Error::code),
            };
            _ = print(&serde_json::json!({"error": code.unwrap_or(sayso::Code::InvalidRequest), "message": message}).to_string());
        }
    }
}

pub(crate) fn print(text: &str) -> Result<()> {
    write(&(lines(text) + "\n"))
}

/// Prints a file's content. An escape would change it, so only a terminal gets them.
pub(crate) fn file(text: &str) -> Result<()> {
    if io::stdout().is_terminal() { write(&lines(text)) } else { write(text) }
}

fn write(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Says something beside the result, on standard error.
pub(crate) fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{}", lines(&text.to_string()));
}

fn lines(text: &str) -> String {
    text.split('\n').map(visible).collect::<Vec<_>>().join("\n")
}

/// An explanation as a tree, in which no name can start a line of its own.
pub(crate) fn tree(explanation: &Explanation) -> String {
    fn escape(reason: &mut Reason) {
        reason.text = visible(&reason.text);
        reason.children.iter_mut().for_each(escape);
    }
    let mut shown = Explanation { question: visible(&explanation.question), ..explanation.clone() };
    shown.reasons.iter_mut().for_each(escape);
    shown.to_string()
}

/// Columns for people, or `empty` if there are no rows.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| visible(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() { empty.into() } else { table.trim_fmt() }
}

/// Names and their values in JSON, one to a line.
pub(crate) fn members<'a>(all: impl IntoIterator<Item = (impl Display, &'a serde_json::Value)>) -> String {
    all.into_iter().map(|(name, value)| visible(&format!("{name}: {value}"))).collect::<Vec<_>>().join("\n")
}
