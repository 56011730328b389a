//! What the command says about itself: examples, shell completions, and the reference in `docs/cli.md`.

use anyhow::Result;
use clap::{Arg, ArgAction, Command};
use clap_complete::Shell;

use crate::output;

pub(crate) fn with_examples(sayso: Command) -> Command {
    keep_lines(share_examples(sayso))
}

/// clap would wrap a long example, which could then not be pasted. It leaves a template's own text alone.
fn keep_lines(command: Command) -> Command {
    let template =
        "{about-with-newline}\n{usage-heading} {usage}\n\n{all-args}\n\n".to_owned() + &after_help(&command);
    command.help_template(template).mut_subcommands(keep_lines)
}

/// Gives each subcommand those of its command's examples that are about it.
fn share_examples(sayso: Command) -> Command {
    sayso.mut_subcommands(|command| {
        let (name, examples) = (command.get_name().to_owned(), after_help(&command));
        command.mut_subcommands(|subcommand| {
            let call = format!("sayso {name} {} ", subcommand.get_name());
            let own: Vec<_> = examples.lines().filter(|line| format!("{line} ").contains(&call)).collect();
            match own.as_slice() {
                [] => subcommand,
                [one] => subcommand.after_help(format!("Example:\n{one}")),
                many => subcommand.after_help(format!("Examples:\n{}", many.join("\n"))),
            }
        })
    })
}

fn after_help(command: &Command) -> String {
    command.get_after_help().map(ToString::to_string).unwrap_or_default()
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso completions bash > ~/.local/share/bash-completion/completions/sayso
  sayso completions zsh > ~/.zfunc/_sayso
  sayso completions fish > ~/.config/fish/completions/sayso.fish")]
pub(crate) struct CompletionArgs {
    /// The shell
    shell: Shell,
}

pub(crate) fn completions(mut sayso: Command, args: &CompletionArgs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut sayso, "sayso", &mut script);
    output::file(&String::from_utf8(script)?)
}

const INTRODUCTION: &str = "# The command

<!-- Written by `sayso reference > docs/cli.md`. -->

Every command prints for people, or with `--json` for scripts, and shows its part of this page with `--help`.

- The exit status is 0, or 2 for an error. `check`, `test`, `servers` and `audit verify` also answer with it.
- An error goes to standard error. With `--json`, standard output also gets `{error, message}`.
- Progress is drawn on standard error, and only in a terminal. `NO_COLOR` turns colour off.
- A reader that closes the pipe, as `head` does, causes no error.
- Control characters in what an agent wrote are shown as escapes.
";

pub(crate) fn reference(mut sayso: Command) -> Result<()> {
    sayso.build();
    let mut page = format!("{INTRODUCTION}\n```text\n{}\n```\n\n", crate::remote::HELP);
    page += "| command | does |\n| --- | --- |\n";
    for command in listed(&sayso) {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        page += &format!("| [`{name}`](#sayso-{name}) | {} |\n", prose(&about), name = command.get_name());
    }
    for command in listed(&sayso) {
        page += &format!("\n## sayso {}\n{}", command.get_name(), about(command));
        page += &format!("\n```text\n{}\n```\n{}", after_help(command), arguments(command));
        for subcommand in listed(command) {
            page += &format!("\n### sayso {} {}\n", command.get_name(), subcommand.get_name());
            page += &(about(subcommand) + &arguments(subcommand));
        }
    }
    output::file(&page)
}

fn listed(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|one| one.get_name() != "help")
}

fn about(command: &Command) -> String {
    let text = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
    let paragraphs = text.split("\n\n").map(|text| format!("\n{}.\n", prose(text.trim_end_matches('.'))));
    paragraphs.collect()
}

fn arguments(command: &Command) -> String {
    let own = |arg: &&Arg| !arg.is_global_set() && !matches!(arg.get_action(), ArgAction::Help);
    let rows: String = command.get_arguments().filter(own).map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| argument | meaning |\n| --- | --- |\n{rows}") }
}

fn row(arg: &Arg) -> String {
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let mut add = |label: &str, values: Vec<String>| {
        if !values.concat().is_empty() {
            meaning += &format!(" [{label}: {}]", values.join(", "));
        }
    };
    if arg.get_action().takes_values() {
        add("one of", arg.get_possible_values().iter().map(|value| value.get_name().into()).collect());
        add("default", arg.get_default_values().iter().map(|value| value.display().to_string()).collect());
    }
    add("env", arg.get_env().iter().map(|name| name.display().to_string()).collect());
    let required = if arg.is_required_set() && !arg.is_positional() { " (required)" } else { "" };
    format!("| `{}`{required} | {} |\n", arg.to_string().replace('|', "\\|"), prose(&meaning))
}

/// Help is plain text, but for what it has between backticks.
fn prose(text: &str) -> String {
    let escape = |text: &str| text.replace('*', "\\*").replace('<', "\\<").replace('$', "\\$");
    let parts =
        text.split('`').enumerate().map(|(at, part)| if at % 2 == 0 { escape(part) } else { part.into() });
    parts.collect::<Vec<_>>().join("`").replace('|', "\\|")
}
