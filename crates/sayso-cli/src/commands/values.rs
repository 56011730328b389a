//! `sayso attributes` and `sayso settings`

use anyhow::Result;
use sayso::policy::{ObjectRef, Settings, json};
use serde_json::{Value, json};

use crate::output::{Output, members};
use crate::remote;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  sayso attributes document:42
  sayso attributes user:maria department=finance level=3 --remove team")]
pub(crate) struct AttributeArgs {
    /// user:ID, or a resource as TYPE:ID
    #[arg(value_parser = ObjectRef::requested)]
    object: ObjectRef,
    /// A value that is not JSON is text
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, Value)>,
    /// Remove this attribute
    #[arg(long, value_name = "NAME")]
    remove: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  sayso settings authz.audit_allow_decisions=true")]
pub(crate) struct SettingArgs {
    /// A value that is not JSON is text
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, Value)>,
}

fn assignment(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), json::parse(value.as_bytes()).unwrap_or_else(|_| value.into())))
}

pub(crate) async fn attributes(
    AttributeArgs { object, set, remove }: AttributeArgs,
    output: Output,
) -> Result<()> {
    let client = remote::client()?;
    let changes =
        set.iter().map(|(name, value)| (name, Some(value))).chain(remove.iter().map(|name| (name, None)));
    for (name, value) in changes {
        client.set_attribute(&object, name, value).await?;
    }
    output.show(&client.attributes(&object).await?, |all| match all.is_empty() {
        true => "It has no attributes.".into(),
        false => members(all),
    })
}

pub(crate) async fn settings(SettingArgs { set }: SettingArgs, output: Output) -> Result<()> {
    let client = remote::client()?;
    for (name, value) in set {
        client.update_settings(&name.rsplit('.').fold(value, |inner, key| json!({key: inner}))).await?;
    }
    output.show(&client.settings().await?, |settings: &Settings| {
        let all = json!(settings);
        let groups = all.as_object().into_iter().flatten();
        members(groups.flat_map(|(group, within)| {
            within
                .as_object()
                .into_iter()
                .flatten()
                .map(move |(name, value)| (format!("{group}.{name}"), value))
        }))
    })
}
