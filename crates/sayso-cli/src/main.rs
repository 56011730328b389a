//! The `sayso` command.

mod commands;
mod help;
mod output;
mod place;
mod progress;
mod remote;
mod time;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    actions, agents, approvals, audit, check, console, delegations, keys, orgs, policy, serve, storage, test,
    token,
};
use crate::commands::{policies, users, values};
use crate::output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status of any error. 1 and 3 are answers.
const ERROR: u8 = 2;

const EXAMPLES: &str = "Examples:
  sayso serve --policy sayso.yaml
  sayso approvals list";

/// Decides whether an agent may take this exact action now, asks a person when the rules say so,
/// lets the action run at most once, and keeps a receipt.
#[derive(Parser)]
#[command(name = "sayso", version, after_help = format!("{EXAMPLES}\n\n{}", remote::HELP))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a first policy file, from an MCP client's configuration
    Init(commands::init::Args),
    /// Run the server
    Serve(serve::Args),
    /// Guard an MCP server for an unmodified client
    Gateway(commands::gateway::Args),
    /// Check the MCP servers: exit 0 all healthy, 1 some failing
    Servers(commands::tools::ServersArgs),
    /// List MCP tools, and accept new and changed ones
    Tools(commands::tools::Args),
    /// Decide one request: exit 0 allow, 1 deny, 3 ask, 2 error
    Check(check::Args),
    /// Run policy files' tests: exit 0 all pass, 1 some fail, 2 cannot load
    Test(test::Args),
    /// Replace the server's policy file
    Apply(policy::ApplyArgs),
    /// Print the server's rules as a policy file
    #[command(after_help = "Example:\n  sayso export > sayso.yaml")]
    Export,
    /// Print the JSON Schema of the policy file, for editors
    #[command(after_help = "Example:\n  sayso schema > policy.schema.json")]
    Schema,
    /// Print the OpenAPI description of the HTTP API
    #[command(after_help = "Example:\n  sayso openapi > openapi.json")]
    Openapi,
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(token::Command),
    /// List and rotate the keys that sign access tokens and handoffs
    Keys(keys::Args),
    /// List what waits for you, and approve or reject it
    Approvals(approvals::Args),
    /// Print a one-time link that signs you in to the web console
    Console(console::Args),
    /// List actions, or show one from request to receipt
    Actions(actions::Args),
    /// Draw the tree of grants, and issue or revoke one
    Delegations(delegations::Args),
    /// List, register, suspend and kill agents, and see what they hold
    Agents(agents::Args),
    /// List, register and suspend users
    Users(users::Args),
    /// List and set roles
    Roles(users::RoleArgs),
    /// List policies, and add one beside those of the policy file
    Policies(policies::Args),
    /// Show and set the attributes of a user or a resource
    Attributes(values::AttributeArgs),
    /// Show and change the organization's settings
    Settings(values::SettingArgs),
    /// List and create organizations
    Orgs(orgs::Args),
    /// Read, export and verify the audit log
    Audit(audit::Args),
    /// Write a store's whole state to a file, while its servers run
    Backup(storage::BackupArgs),
    /// Fill an empty store from a backup
    Restore(storage::BackupArgs),
    /// Bring a store's tables up to date, or print the SQL that does
    Migrate(storage::MigrateArgs),
    /// Print a script that completes commands and flags in your shell
    Completions(help::CompletionArgs),
    /// Print the help of every command, as Markdown
    #[command(after_help = "Example:\n  sayso reference > cli.md")]
    Reference,
}

fn commands() -> clap::Command {
    help::with_examples(Cli::command())
}

fn main() -> ExitCode {
    let Cli { command, json } =
        Cli::from_arg_matches(&commands().get_matches()).unwrap_or_else(|error| error.exit());
    let output = Output { json };
    let parallel = matches!(command, Command::Serve(_))
        && std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let mut runtime = if parallel {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let outcome = runtime.thread_keep_alive(serve::SWEEP).enable_all().build().map_err(Into::into).and_then(
        |runtime| {
            let outcome = runtime.block_on(run(command, output));
            // A read of standard input cannot be interrupted, and must not keep the process alive.
            runtime.shutdown_background();
            outcome
        },
    );
    outcome.unwrap_or_else(|error| {
        output.error(&error);
        ExitCode::from(ERROR)
    })
}

async fn run(command: Command, output: Output) -> anyhow::Result<ExitCode> {
    match command {
        Command::Check(args) => return check::run(args, output).await,
        Command::Test(args) => return test::run(&args, output),
        Command::Audit(args) => return audit::run(args, output).await,
        Command::Serve(args) => serve::run(args, output).await,
        Command::Servers(args) => return commands::tools::servers(&args, output).await,
        Command::Gateway(args) => commands::gateway::run(args, output).await,
        Command::Tools(args) => commands::tools::run(args, output).await,
        Command::Init(args) => commands::init::run(args, output).await,
        Command::Apply(args) => policy::apply(&args, output).await,
        Command::Export => policy::export(output).await,
        Command::Schema => policy::schema(),
        Command::Openapi => output::print(&serde_json::to_string_pretty(sayso_server::openapi())?),
        Command::Token(command) => token::run(command, output).await,
        Command::Approvals(args) => approvals::run(args, output).await,
        Command::Console(args) => console::run(args, output).await,
        Command::Actions(args) => actions::run(args, output).await,
        Command::Delegations(args) => delegations::run(args, output).await,
        Command::Agents(args) => agents::run(args, output).await,
        Command::Keys(args) => keys::run(args, output).await,
        Command::Users(args) => users::run(args, output).await,
        Command::Roles(args) => users::roles(args, output).await,
        Command::Policies(args) => policies::run(args, output).await,
        Command::Attributes(args) => values::attributes(args, output).await,
        Command::Settings(args) => values::settings(args, output).await,
        Command::Orgs(args) => orgs::run(args, output).await,
        Command::Backup(args) => storage::backup(args, output).await,
        Command::Restore(args) => storage::restore(args, output).await,
        Command::Migrate(args) => storage::migrate(args, output).await,
        Command::Completions(args) => help::completions(commands(), &args),
        Command::Reference => help::reference(commands()),
    }
    .map(|()| ExitCode::SUCCESS)
}
