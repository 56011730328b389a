//! sayso inside a Rust service, with rules in a file and state on disk. No server runs.
//!
//! ```sh
//! cargo run --package sayso --example embedded
//! ```

use std::path::Path;

use sayso::file::PolicyFile;
use sayso::store::Sqlite;
use sayso::{Action, ActionRequest, BoxError, Code, Sayso, Status};
use serde_json::json;

pub(crate) const POLICY: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/embedded-rust/sayso.yaml");

async fn open(data: &Path) -> Result<Sayso, BoxError> {
    let sayso = Sayso::builder().store(Sqlite::open(data)?).build().await?;
    sayso.admin().apply(PolicyFile::load(POLICY)?.document).await?;
    Ok(sayso)
}

/// The effect. It reads the action that it is given, which is the one that was approved.
async fn pay(action: Action) -> Result<String, std::io::Error> {
    Ok(format!("paid {} to {}", action.input()["amount"], action.request.resource.id))
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> Result<(), BoxError> {
    let data = tempfile::tempdir()?;
    let sayso = open(data.path()).await?;

    let refund = ActionRequest::new("refund", "customer", "bob")
        .input(json!({"amount": 12000}))
        .effect("transfer")
        .spend(12000, "USD")
        .idempotency_key("order-17");
    let refund = sayso.agent("support-bot").request(refund).await?;
    assert_eq!(refund.status, Status::Pending);
    println!("{} waits for two people", refund.id());

    // The host has authenticated these users, and says who is calling.
    sayso.user("maria").approve(refund.id()).await?;
    sayso.user("omar").approve(refund.id()).await?;

    // The approval outlasts a restart.
    sayso.close().await?;
    drop(sayso);
    let sayso = open(data.path()).await?;
    let agent = sayso.agent("support-bot");

    let executed = agent.execute(refund.id(), pay).await?;
    let paid = executed.result?;
    assert_eq!(paid, "paid 12000 to bob");
    println!("{paid}, with the receipt {}", executed.receipt?.receipt_id);

    let again = agent.execute(refund.id(), pay).await;
    assert_eq!(again.err().map(|error| error.code()), Some(Code::AlreadyExecuted));
    println!("and it cannot run again");

    Ok(sayso.close().await?)
}
