//! Applying the served policy file whenever it, or a file that it names, changes.
//!
//! The files are polled, which also sees editors that replace a file and mounts that swap a link.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use sayso::file::{PackedDocument, PolicyFile};
use sayso::policy::{Document, Effect};
use sayso::{Code, Sayso};

use super::writers::Writers;
use crate::output::visible;

/// A change is applied once the files have stayed as they are for this long, so that one caught in
/// the middle of being saved is not taken for whole.
const QUIET: Duration = Duration::from_millis(300);
/// Likewise, for a change that drops one of the [`restraints`]. Not every writer keeps its file open.
const QUIET_TO_LOOSEN: Duration = Duration::from_secs(2);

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
    /// Of those rules too.
    restraints: HashSet<(&'static str, String)>,
    /// Of the policy file when it was last read.
    is_blank: bool,
    writers: Writers,
}

/// What tells one version of a file from the next. `None` while there is no such file.
type Stamp = Option<(PathBuf, u64, SystemTime)>;

impl Watched {
    pub(super) fn load(policy: &Path) -> Result<(Self, PackedDocument)> {
        let mut watched = Self {
            policy: policy.into(),
            paths: vec![policy.into()],
            read: None,
            shares_store: false,
            hosted: sayso_server::Hosted::default(),
            version: None,
            restraints: HashSet::new(),
            is_blank: false,
            writers: Writers::new(),
        };
        let document = watched.read()?;
        watched.writers.unfinished(&watched.paths);
        Ok((watched, document))
    }

    pub(super) async fn apply(
        &mut self,
        sayso: &Sayso,
        document: PackedDocument,
        replace: bool,
    ) -> Result<()> {
        if self.is_blank {
            super::policy::check_blank(&self.policy, &sayso.admin().preview(document.clone()).await?)?;
        }
        let (servers, restraints) = (document.rules().servers.clone(), restraints(document.rules()));
        let applied = match self.shares_store && !replace {
            true => sayso.admin().offer(document, self.version.as_deref()).await?,
            false => sayso.admin().apply(document).await?,
        };
        let path = std::path::absolute(&self.policy).unwrap_or_else(|_| self.policy.clone());
        self.hosted.declare(&servers, path.parent().unwrap_or(&path));
        (self.version, self.restraints) = (Some(applied.version), restraints);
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
        let (mut before, mut waited_for) = (self.stamps(), None);
        loop {
            tokio::time::sleep(QUIET).await;
            let (now, unfinished) = (self.stamps(), self.writers.unfinished(&self.paths));
            if std::mem::replace(&mut before, now.clone()) != now || self.read.as_ref() == Some(&now) {
                continue;
            }
            if let Some(file) = unfinished.as_ref().filter(|_| waited_for != unfinished) {
                tracing::warn!(
                    ?file,
                    "the file is still open for writing, and will be applied once it is closed"
                );
            }
            waited_for = unfinished;
            if waited_for.is_some() {
                continue;
            }
            let Ok((document, watched)) = tokio::task::spawn_blocking(move || (self.read(), self)).await
            else {
                return tracing::error!("the policy file is no longer being watched");
            };
            self = watched;
            if let Err(error) = self.apply_edit(&sayso, document).await {
                self.read
                    .take_if(|_| error.downcast_ref().map(sayso::Error::code) == Some(Code::Unavailable));
                let error = format!("{error:#}").lines().map(visible).collect::<Vec<_>>().join("\n");
                tracing::error!("the policy file was not applied, and the old rules stay in force:\n{error}");
            }
        }
    }

    /// Does nothing if the files turn out to be still changing. They are then read again.
    async fn apply_edit(&mut self, sayso: &Sayso, document: Result<PackedDocument>) -> Result<()> {
        if document.as_ref().is_ok_and(|document| !restraints(document.rules()).is_superset(&self.restraints))
        {
            let until = Instant::now() + QUIET_TO_LOOSEN;
            while Instant::now() < until && self.read == Some(self.stamps()) {
                tokio::time::sleep(QUIET / 3).await;
            }
        }
        if self.read != Some(self.stamps()) || self.writers.unfinished(&self.paths).is_some() {
            self.read = None;
            return Ok(());
        }
        self.apply(sayso, document?, false).await
    }

    fn read(&mut self) -> Result<PackedDocument> {
        let (started, before) = (SystemTime::now(), self.stamps());
        let loaded = PolicyFile::load(&self.policy);
        // A file's time comes from a coarser clock, so a write just after `started` can seem to be before it.
        let steady = self.stamps() == before;
        self.paths = loaded.as_ref().map_or_else(|error| &error.paths, |file| &file.paths).clone();
        let meanwhile =
            |stamp: &Stamp| stamp.as_ref().is_some_and(|(.., at)| (started..SystemTime::now()).contains(at));
        self.read = Some(self.stamps()).filter(|stamps| steady && !stamps.iter().any(meanwhile));
        let mut file = loaded?;
        self.is_blank = file.is_blank();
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

/// The names of the rules that hold agents back. A file that is cut short has lost some, and still parses.
fn restraints(document: &Document) -> HashSet<(&'static str, String)> {
    let policies = document.policies.iter().filter(|policy| policy.effect != Effect::Allow);
    let tools = document.servers.iter().filter(|(_, server)| !server.tools.is_empty());
    (policies.map(|policy| ("policy", policy.name.clone())))
        .chain(document.limits.iter().map(|limit| ("limit", limit.name.clone())))
        .chain(tools.map(|(name, _)| ("tools", name.clone())))
        .chain(document.model.iter().map(|_| ("model", String::new())))
        .collect()
}
