//! All that the command prints. Agents write some of it, so nothing reaches a terminal unescaped.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write as _};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use comfy_table::{Table, presets};
use sayso::Code;
use sayso::policy::{Explanation, Reason};
pub(crate) use sayso::visible;
use serde::Serialize;

static READER_LEFT: AtomicBool = AtomicBool::new(false);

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
        let code = match (error.downcast_ref(), error.downcast_ref::<sayso::Error>()) {
            (Some(sayso_client::Error::Refused { code, .. }), _) => *code,
            (Some(sayso_client::Error::Unanswered { .. }), _) => Some(Code::Unavailable),
            (_, own) => own.map(sayso::Error::code),
        };
        if let Some(step) = code.filter(|_| error.is::<sayso_client::Error>()).and_then(next_step) {
            note(format!("help: {step}"));
        }
        if self.json {
            let code = code.unwrap_or(Code::InvalidRequest);
            _ = print(&serde_json::json!({"error": code, "message": message}).to_string());
        }
    }
}

/// What to do about a server's refusal. Its own message cannot say, since it knows nothing of this command.
fn next_step(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::Unavailable => {
            "check that `sayso serve` runs there and what its log says, or set SAYSO_URL to where it runs"
        }
        Code::InvalidToken => {
            "set SAYSO_TOKEN to a live token of this server; if the admin's is lost, `sayso token create user:admin --data DIR` makes another"
        }
        Code::Forbidden => {
            "set SAYSO_TOKEN to the token of someone who may; an admin makes one with `sayso token create`"
        }
        Code::SelfApproval => "have another approver answer it",
        Code::AgentDisabled => "an admin sees why with `sayso agents`",
        Code::OwnedByFile => "edit the policy file, and `sayso apply` it unless the server watches it",
        Code::UnknownAction => "`sayso actions` and `sayso approvals` list the ids that you may use",
        Code::UnknownDelegation | Code::DelegationInactive => {
            "`sayso delegations` lists the grants, and which are live"
        }
        Code::AlreadyDecided | Code::NotRequestable | Code::ActionExpired => {
            "`sayso actions show ID` has its history, and `sayso approvals` what still waits"
        }
        _ => return None,
    })
}

pub(crate) fn print(text: &str) -> Result<()> {
    write(&(lines(text) + "\n"))
}

/// Prints a file's content. An escape would change it, so only a terminal gets them.
pub(crate) fn file(text: &str) -> Result<()> {
    if io::stdout().is_terminal() { write(&lines(&text.replace("\r\n", "\n"))) } else { write(text) }
}

fn write(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        // The reader has what it wanted, as with `| head`.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            READER_LEFT.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => Ok(written?),
    }
}

/// Whether the pipe was found closed, so that there is no point in fetching more to print.
pub(crate) fn reader_left() -> bool {
    READER_LEFT.load(Ordering::Relaxed)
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
