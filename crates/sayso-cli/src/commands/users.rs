//! `sayso users` and `sayso roles`

use std::convert::Infallible;

use anyhow::Result;
use sayso::policy::{Role, Slug, Status};
use sayso::{UserChanges, UserState};
use serde_json::json;

use crate::output::{Output, table};
use crate::remote;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso users list
  sayso users create maria --email maria@example.com --roles editor
  sayso users update maria --roles editor,approver
  sayso users suspend maria@example.com
  sayso users activate maria
  sayso users delete maria")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the registered users. This is the default
    List,
    /// Register a user
    Create(Changed),
    /// Change a user whom the policy file does not declare
    Update(Changed),
    /// Deny any user everything until they are activated
    Suspend(Named),
    /// Lift a suspension
    Activate(Named),
    /// Remove a user whom no tuple names, and revoke their tokens and grants
    Delete(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The user's id; for one who exists, their email or UUID will do
    #[arg(value_parser = user_id)]
    user: String,
}

#[derive(clap::Args)]
struct Changed {
    #[command(flatten)]
    named: Named,
    /// For people to read
    #[arg(long)]
    name: Option<String>,
    /// No two users have the same
    #[arg(long)]
    email: Option<String>,
    /// All of their roles. With none, they have none
    #[arg(long, value_name = "LIST", value_delimiter = ',', num_args = 0..=1, action = clap::ArgAction::Append)]
    roles: Option<Vec<String>>,
    /// Whether they administer sayso
    #[arg(long, value_name = "BOOL")]
    admin: Option<bool>,
}

impl Changed {
    fn split(self) -> (String, UserChanges) {
        let Self { named, name, email, roles, admin } = self;
        (named.user, UserChanges { name, email, roles, admin, status: None })
    }
}

fn user_id(text: &str) -> Result<String, Infallible> {
    Ok(text.strip_prefix("user:").unwrap_or(text).into())
}

pub(crate) async fn run(args: Args, output: Output) -> Result<()> {
    let client = remote::client()?;
    let status = |status| UserChanges { status: Some(status), ..UserChanges::default() };
    let user = match args.command.unwrap_or(Command::List) {
        Command::List => {
            let users = client.users().await?;
            return output.show(&json!({"data": users}), |_| describe(&users));
        }
        Command::Create(changed) => {
            let (user, changes) = changed.split();
            client.create_user(&user, &changes).await?
        }
        Command::Update(changed) => {
            let (user, changes) = changed.split();
            client.update_user(&user, &changes).await?
        }
        Command::Suspend(Named { user }) => client.update_user(&user, &status(Status::Suspended)).await?,
        Command::Activate(Named { user }) => client.update_user(&user, &status(Status::Active)).await?,
        Command::Delete(Named { user }) => {
            client.delete_user(&user).await?;
            return output.deleted(&format!("user:{user}"));
        }
    };
    output.show(&user, |user| describe(std::slice::from_ref(user)))
}

fn describe(users: &[UserState]) -> String {
    let rows = users.iter().map(|UserState { user, .. }| {
        let state = if user.status == Status::Active { "active" } else { "suspended" };
        let [name, email] = [&user.name, &user.email].map(|text| text.as_deref().unwrap_or_default().into());
        let state = format!("{state}{}", if user.admin { ", admin" } else { "" });
        [user.id.to_string(), name, email, user.roles.join(", "), state]
    });
    table(["ID", "NAME", "EMAIL", "ROLES", "STATE"], rows, "")
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso roles list
  sayso roles set editor document.read document.write
  sayso roles delete editor")]
pub(crate) struct RoleArgs {
    #[command(subcommand)]
    command: Option<RoleCommand>,
}

#[derive(clap::Subcommand)]
enum RoleCommand {
    /// List the roles. This is the default
    List,
    /// Create a role, or replace its permissions
    Set {
        /// The role's name
        name: String,
        /// Each as TYPE.ACTION
        #[arg(value_delimiter = ',')]
        permissions: Vec<Slug>,
    },
    /// Remove a role that no user has
    Delete {
        /// The role's name
        name: String,
    },
}

pub(crate) async fn roles(args: RoleArgs, output: Output) -> Result<()> {
    let client = remote::client()?;
    let describe = |roles: &[Role]| {
        let names = |role: &Role| role.permissions.iter().map(Slug::as_str).collect::<Vec<_>>().join(", ");
        table(
            ["NAME", "PERMISSIONS"],
            roles.iter().map(|role| [role.name.clone(), names(role)]),
            "There are no roles.",
        )
    };
    match args.command.unwrap_or(RoleCommand::List) {
        RoleCommand::List => {
            let roles = client.roles().await?;
            output.show(&json!({"data": roles}), |_| describe(&roles))
        }
        RoleCommand::Set { name, permissions } => {
            let role = Role { name, permissions };
            client.set_role(&role).await?;
            output.show(&role, |role| describe(std::slice::from_ref(role)))
        }
        RoleCommand::Delete { name } => {
            client.delete_role(&name).await?;
            output.deleted(&format!("the role {name}"))
        }
    }
}
