//! What only the embedded store does.

use std::path::Path;

use sayso::policy::Subject;
use sayso::store::{AuditQuery, Sqlite, Store, StoreError};
use sayso::{ActionRequest, Code, Sayso, TokenRequest};
use tokio::task::JoinSet;

use crate::support::{DAY, START, changes, code};

async fn open(folder: &Path) -> Sayso {
    Sayso::builder()
        .store(Sqlite::open(folder).unwrap())
        .policy(sayso::dangerously_allow_all)
        .build()
        .await
        .unwrap()
}

fn database(folder: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.join("sayso.db")).unwrap()
}

#[tokio::test]
async fn a_folder_has_one_owner_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = open(folder.path()).await;
    let error = Sqlite::open(folder.path()).unwrap_err();
    assert!(matches!(error, StoreError::InUse(_)));
    assert!(error.to_string().contains(folder.path().to_str().unwrap()));
    first.close().await.unwrap();
    open(folder.path()).await.ready().await.unwrap();
    assert_eq!(code(first.ready().await), Code::Unavailable);
}

#[cfg(unix)]
#[tokio::test]
async fn the_folder_and_its_files_are_their_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("state/sayso");
    let _open = open(&folder).await;
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&folder), 0o700);
    let modes: Vec<_> = folder.read_dir().unwrap().map(|file| mode(&file.unwrap().path())).collect();
    assert_eq!(modes, [0o600; 4], "the lock, the database, its log and its index");
}

#[tokio::test]
async fn an_input_past_its_retention_is_not_left_in_the_file() {
    const SECRET: &str = "4000-0566-5566-5556";
    let folder = tempfile::tempdir().unwrap();
    let holds_it = || {
        let mut files =
            folder.path().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET))
    };
    let at = |now| Sayso::builder().store(Sqlite::open(folder.path()).unwrap()).clock(move || now).build();
    let sayso = at(START).await.unwrap();
    let request = ActionRequest::new("pay", "card", "1").input(SECRET.repeat(2000).into());
    sayso.agent("bot").request(request).await.unwrap();
    sayso.close().await.unwrap();
    assert!(holds_it());

    let sayso = at(START + 31 * DAY).await.unwrap();
    assert_eq!(sayso.purge().await.unwrap().inputs, 1);
    assert!(!holds_it());
}

#[tokio::test]
async fn a_newer_format_and_a_foreign_file_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    open(folder.path()).await.close().await.unwrap();
    database(folder.path()).pragma_update(None, "user_version", 999).unwrap();
    assert!(matches!(Sqlite::open(folder.path()), Err(StoreError::Newer { found: 999, .. })));

    let (file, text) = (folder.path().join("sayso.db"), "not a database ".repeat(100));
    std::fs::write(&file, &text).unwrap();
    assert!(Sqlite::open(folder.path()).unwrap_err().to_string().contains("sayso.db"));
    assert_eq!(std::fs::read_to_string(file).unwrap(), text);
}

#[tokio::test]
async fn concurrent_steps_share_a_commit() {
    let folder = tempfile::tempdir().unwrap();
    let sayso = open(folder.path()).await;
    // While this holds the database, the store's first commit waits and the others queue behind it.
    let holder = database(folder.path());
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let steps = (0..32).map(|_| {
        let agent = sayso.agent("bot");
        async move { agent.request(ActionRequest::new("read", "doc", "1")).await.unwrap() }
    });
    let steps: JoinSet<_> = steps.collect();
    tokio::spawn(async move { holder.execute_batch("COMMIT").unwrap() });
    steps.join_all().await;
    sayso.close().await.unwrap();

    // A transaction writes one block of the audit log.
    let blocks = Sqlite::open(folder.path()).unwrap().audit(1, AuditQuery::After(0), 100).await.unwrap();
    assert!(blocks.len() <= 3 && blocks.last().unwrap().last == 64, "{blocks:?}");
}

#[tokio::test]
async fn a_token_is_recovered_beside_a_running_instance() {
    let folder = tempfile::tempdir().unwrap();
    let recover = |org| {
        Sayso::recover_token(
            Box::new(Sqlite::dangerously_beside_its_server(folder.path()).unwrap()),
            org,
            TokenRequest::new(Subject::User("admin")).unwrap(),
        )
    };
    assert!(Sqlite::dangerously_beside_its_server(folder.path()).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let sayso = open(folder.path()).await;
    sayso.admin().create_organization("globex").await.unwrap();
    let token = recover(Some("globex")).await.unwrap();
    assert_eq!(&*sayso.authenticate(&token.secret).await.unwrap().organization().slug, "globex");
    assert_eq!(code(recover(Some("initech")).await), Code::NotFound);

    // Each recovery makes a revision that the instance has not seen.
    recover(None).await.unwrap();
    assert!(
        sayso.agent("bot").start(ActionRequest::new("read", "doc", "1"), "w").await.unwrap().lease.is_some()
    );
    let token = recover(None).await.unwrap();
    sayso.admin().change_tuples(changes(&["doc:1#read@user:ann"], &[])).await.unwrap();
    assert_eq!(sayso.authenticate(&token.secret).await.unwrap().tokens().unwrap().len(), 2);
}
