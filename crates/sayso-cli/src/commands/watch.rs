//! Applying the served policy file whenever it, or a file that it names, changes.
//!
//! The files are polled, which also sees editors that replace a file and mounts that swap a link.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use sayso::file::PolicyFile;
use sayso::policy::Document;
use sayso::{Code, Sayso};

use crate::output::visible;

/// A change is applied once the files have stayed as they are for this long, so that one caught in
/// the middle of being saved is not taken for whole.
const QUIET: Duration = Duration::from_millis(300);

pub(super) struct Watched {
    policy: PathBuf,
    paths: Vec<PathBuf>,
    /// Of the files when they were last read. `None` if they were changing just then.
    read: Option<Vec<Stamp>>,
    /// Other nodes, with other versions of the file, may use the same store.
    pub(super) shares_store: bool,
    /// The MCP servers that it names.
    pub(super) hosted: sayso_server::Hosted,
    /// Of the rules that it last held.
    version: Option<String>,
}

/// What tells one version of a file from the next. `None` while there is no such file.
type Stamp = Option<(PathBuf, u64, SystemTime)>;

impl Watched {
    pub(super) fn load(policy: &Path) -> Result<(Self, Document)> {
        let mut watched = Self {
            policy: policy.into(),
            paths: vec![policy.into()],
            read: None,
            shares_store: false,
            hosted: sayso_server::Hosted::default(),
            version: None,
        };
        let document = watched.read()?;
        Ok((watched, document))
    }

    pub(super) async fn apply(
        &mut self,
        sayso: &Sayso,
        document: Document,
        replace: bool,
    ) -> sayso::Result<()> {
        let servers = document.servers.clone();
        let applied = match self.shares_store && !replace {
            true => sayso.admin().offer(document, self.version.as_deref()).await?,
            false => sayso.admin().apply(document).await?,
        };
        let path = std::path::absolute(&self.policy).unwrap_or_else(|_| self.policy.clone());
        self.hosted.declare(&servers, path.parent().unwrap_or(&path));
        self.version = Some(applied.version);
        if applied.superseded {
            tracing::warn!(
                file = ?self.policy,
                "this version of the policy file was replaced by a later one, which stays in force; to roll back, use `sayso apply`"
            );
            return Ok(());
        }
        let (added, changed, removed) = (applied.added.count, applied.changed.count, applied.removed.count);
        tracing::info!(file = ?self.policy, revision = applied.revision, added, changed, removed, "the policy file is in force");
        Ok(())
    }

    pub(super) async fn follow(mut self, sayso: Sayso) {
        let mut before = self.stamps();
        loop {
            tokio::time::sleep(QUIET).await;
            let now = self.stamps();
            if std::mem::replace(&mut before, now.clone()) != now || self.read.as_ref() == Some(&now) {
                continue;
            }
            let Ok((document, watched)) =
                tokio::task::spawn_blocking(move || (self.read_again(), self)).await
            else {
                return tracing::error!("the policy file is no longer being watched");
            };
            self = watched;
            let applied = match document {
                _ if self.read.is_none() => continue,
                Ok(document) => self.apply(&sayso, document, false).await.map_err(|error| {
                    self.read.take_if(|_| error.code() == Code::Unavailable);
                    error.into()
                }),
                Err(error) => Err(error),
            };
            if let Err(error) = applied {
                let error = format!("{error:#}").lines().map(visible).collect::<Vec<_>>().join("\n");
                tracing::error!("the policy file was not applied, and the old rules stay in force:\n{error}");
            }
        }
    }

    fn read_again(&mut self) -> Result<Document> {
        let document = self.read()?;
        if fs::metadata(&self.policy).is_ok_and(|policy| policy.len() == 0) {
            bail!("the file is now empty, as after a failed save; if that is meant, write a comment in it");
        }
        Ok(document)
    }

    fn read(&mut self) -> Result<Document> {
        let (started, before) = (SystemTime::now(), self.stamps());
        let loaded = PolicyFile::load(&self.policy);
        // A file's time comes from a coarser clock, so a write just after `started` can seem to be before it.
        let steady = self.stamps() == before;
        self.paths = loaded.as_ref().map_or_else(|error| &error.paths, |file| &file.paths).clone();
        let meanwhile =
            |stamp: &Stamp| stamp.as_ref().is_some_and(|(.., at)| (started..SystemTime::now()).contains(at));
        self.read = Some(self.stamps()).filter(|stamps| steady && !stamps.iter().any(meanwhile));
        let mut file = loaded?;
        file.document.fill_secrets(crate::remote::variable)?;
        file.warnings.iter().for_each(|warning| tracing::warn!("{}", visible(&warning.problem.to_string())));
        Ok(file.document)
    }

    fn stamps(&self) -> Vec<Stamp> {
        let stamp = |path: &PathBuf| {
            let (real, metadata) = (fs::canonicalize(path).ok()?, fs::metadata(path).ok()?);
            Some((real, metadata.len(), metadata.modified().ok()?))
        };
        self.paths.iter().map(stamp).collect()
    }
}
