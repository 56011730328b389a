//! One changed byte in the database's file.

use std::fs;

use sayso::store::Sqlite;
use sayso::{ActionRequest, Sayso};
use serde_json::{Value, json};

use crate::support::{START, changes, document};

const PAGE: usize = 4096;

async fn open(folder: &std::path::Path) -> Result<Sayso, sayso::BoxError> {
    Ok(Sayso::builder().store(Sqlite::open(folder)?).clock(|| START).build().await?)
}

async fn read_all(sayso: &Sayso, action: &str) -> sayso::Result<Value> {
    let (admin, is_killed) = (sayso.admin(), sayso.agent("rogue").require_standing().is_err());
    Ok(json!([admin.export().await?, admin.tokens()?, is_killed, admin.inspect(action).await?]))
}

#[tokio::test]
async fn a_changed_byte_of_a_rule_or_of_progress_is_refused_or_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (file, sayso) = (folder.path().join("sayso.db"), open(folder.path()).await.unwrap());
    let rules = "{agents: [{id: bot}, {id: rogue}], policies: [{name: no, effect: deny, action: delete}]}";
    sayso.admin().apply(document(rules)).await.unwrap();
    sayso.admin().change_tuples(changes(&["permission:doc.*#grantee@agent:bot"], &[])).await.unwrap();
    sayso.admin().kill("rogue", "It looped").await.unwrap();
    let ran = sayso.agent("bot").start(ActionRequest::new("read", "doc", "1"), "worker").await.unwrap();
    let whole = read_all(&sayso, ran.id()).await.unwrap();
    sayso.close().await.unwrap();

    let root = |table| {
        let (database, sql) =
            (rusqlite::Connection::open(&file).unwrap(), "SELECT rootpage FROM sqlite_schema WHERE name = ?");
        database.query_row(sql, [table], |row| row.get::<_, u32>(0)).unwrap() as usize - 1
    };
    let (pages, intact, mut refused) = (["facts", "progress"].map(root), fs::read(&file).unwrap(), 0);
    // All of each page's head, and then every third byte that is in use.
    let is_tried = |&at: &usize| at % PAGE < 32 || at % 3 == 0 && intact[at] != 0;
    for at in pages.into_iter().flat_map(|page| page * PAGE..(page + 1) * PAGE).filter(is_tried) {
        let (copy, mut damaged) = (tempfile::tempdir().unwrap(), intact.clone());
        damaged[at] ^= 1;
        fs::write(copy.path().join("sayso.db"), damaged).unwrap();
        let Ok(sayso) = open(copy.path()).await else {
            refused += 1;
            continue;
        };
        if let Ok(read) = read_all(&sayso, ran.id()).await {
            assert_eq!(read, whole, "byte {} of page {}", at % PAGE, at / PAGE + 1);
        }
        sayso.close().await.unwrap();
    }
    assert!(refused > 100, "{refused}");
}
