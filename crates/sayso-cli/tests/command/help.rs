//! What the command says about itself, and what it says to do next.

use std::path::Path;

use crate::shop::POLICY;
use crate::support::{Home, Run, Server};

/// Every command and subcommand that help lists, as it is called, with its own help.
fn every_help(home: &Home, call: &str) -> Vec<(String, String)> {
    let help =
        home.sayso(&format!("{} --help", call.trim_start_matches("sayso"))).env("COLUMNS", "80").exits(0).out;
    let section =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        section.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let below =
        names.filter(|name| *name != "help").flat_map(|name| every_help(home, &format!("{call} {name}")));
    below.chain([(call.to_owned(), help.clone())]).collect()
}

/// The arguments of `sayso` in a shell's line, up to a pipe, a comment or another program's command.
fn arguments(line: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for letter in line.split_once("sayso ").unwrap().1.chars() {
        match (letter, quote) {
            ('\'' | '"', None) => quote = Some(letter),
            (_, Some(open)) if letter == open => quote = None,
            (' ', None) => words.push(String::new()),
            ('|' | '>' | '#' | ')', None) => break,
            _ => words.last_mut().unwrap().push(letter),
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).take_while(|word| word != "--").collect()
}

#[test]
fn every_command_has_an_example_with_flags_and_values_that_it_takes() {
    let home = Home::new();
    let all = every_help(&home, "sayso");
    assert!(all.iter().any(|(call, _)| call == "sayso audit verify"), "subcommands were not found");
    let (mut lacking, reference) = (Vec::new(), home.sayso("reference").exits(0).out);
    for (call, help) in all {
        let section =
            help.lines().skip_while(|line| !line.starts_with("Example")).take_while(|line| !line.is_empty());
        let examples: Vec<_> =
            section.filter(|line| format!("{line} ").contains(&format!("{call} "))).collect();
        for example in &examples {
            assert!(reference.lines().any(|whole| whole == *example), "this was cut: {example}");
            // Help is printed only if nothing before it was refused.
            home.sayso("").args(arguments(example)).arg("--help").exits(0);
        }
        lacking.extend(examples.is_empty().then_some(call));
    }
    assert!(lacking.is_empty(), "add an example to the command's `after_help` for each of {lacking:?}");
}

#[test]
fn the_reference_is_current() {
    let committed = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/cli.md"));
    let written = Home::new().sayso("reference").exits(0).out;
    assert!(written == committed.unwrap(), "run `sayso reference > docs/cli.md`");
}

#[test]
fn bash_completes_commands_and_flags_and_other_shells_get_a_script() {
    let home = Home::new();
    home.write("sayso.bash", &home.sayso("completions bash").exits(0).out);
    let complete = r#". ./sayso.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _sayso sayso "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("sayso appr", "approvals\n"), ("sayso audit export --fo", "--format\n")] {
        assert_eq!(
            home.program("bash").args(["-c", complete, "bash"]).args(typed.split(' ')).exits(0).out,
            offered
        );
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        home.sayso(&format!("completions {shell}")).exits(0).says("dry-run");
    }
}

#[test]
fn json_may_come_before_a_subcommand_and_a_filter_may_not() {
    let server = Server::start(POLICY);
    for line in ["audit --json verify", "actions --json list", "delegations --json list"] {
        server.sayso(line).exits(0).json();
    }
    server.sayso("audit --agent bot export").exits(2).complains("go after its name");
}

#[test]
fn an_error_says_what_to_do_next() {
    let server = Server::start(POLICY);
    server.home.sayso("agents").exits(2).complains("SAYSO_TOKEN is not set");
    server
        .home
        .sayso("agents")
        .env("SAYSO_TOKEN", "any")
        .exits(2)
        .complains("help: check that `sayso serve` runs");
    server
        .sayso("agents")
        .env("SAYSO_TOKEN", "wrong")
        .exits(2)
        .complains("help: set SAYSO_TOKEN to a live token");
    server.sayso_as(&server.caller("agent:bot"), "agents").exits(2).complains("of someone who may");
    server.sayso("actions show act_1").exits(2).complains("help: `sayso actions`");
    server.sayso("delegations revoke dlg_1").exits(2).complains("help: `sayso delegations`");
    server.sayso("aply").exits(2).complains("'apply'");
}
