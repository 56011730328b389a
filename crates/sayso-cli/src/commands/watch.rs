//! Applying the served policy file whenever it, or a file that it names, changes.
//!
//! The files are polled, which also sees editors that replace a file and mounts that swap a link.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use sayso::file::{PackedDocument, PolicyFile};
use sayso::policy::{Document, Effect};
use sayso::{Code, Sayso};

use super::saved::{LONG_QUIET, LOOK_EVERY, Saved};
use super::writers::Writers;
use crate::output::visible;

/// A change is applied once the files have stayed as they are for this long, so that one caught in
/// the middle of being saved is not taken for whole.
const QUIET: Duration = Duration::from_millis(300);

pub(super) struct Watched {
    files: Saved,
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

impl Watched {
    pub(super) fn load(policy: &Path) -> Result<(Self, PackedDocument)> {
        let mut watched = Self {
            files: Saved::new(policy),
            shares_store: false,
            hosted: sayso_server::Hosted::default(),
            version: None,
            restraints: HashSet::new(),
            is_blank: false,
            writers: Writers::new(),
        };
        let document = watched.read(Saved::read_whole)?;
        watched.writers.unfinished(&watched.files.paths);
        Ok((watched, document))
    }

    pub(super) async fn apply(
        &mut self,
        sayso: &Sayso,
        document: PackedDocument,
        replace: bool,
    ) -> Result<()> {
        if self.is_blank {
            super::policy::check_blank(&self.files.policy, &sayso.admin().preview(document.clone()).await?)?;
        }
        let (servers, restraints) = (document.rules().servers.clone(), restraints(document.rules()));
        let applied = match self.shares_store && !replace {
            true => sayso.admin().offer(document, self.version.as_deref()).await?,
            false => sayso.admin().apply(document).await?,
        };
        let path = std::path::absolute(&self.files.policy).unwrap_or_else(|_| self.files.policy.clone());
        self.hosted.declare(&servers, path.parent().unwrap_or(&path));
        (self.version, self.restraints) = (Some(applied.version), restraints);
        if applied.superseded {
            tracing::warn!(
                file = ?self.files.policy,
                "this version of the policy file was replaced by a later one, which stays in force; to roll back, use `sayso apply`"
            );
            return Ok(());
        }
        let (added, changed, removed) = (applied.added.count, applied.changed.count, applied.removed.count);
        tracing::info!(file = ?self.files.policy, revision = applied.revision, added, changed, removed, "the policy file is in force");
        Ok(())
    }

    pub(super) async fn follow(mut self, sayso: Sayso) {
        let (mut before, mut waited_for) = (self.files.stamps(), None);
        loop {
            tokio::time::sleep(QUIET).await;
            let (now, unfinished) = (self.files.stamps(), self.writers.unfinished(&self.files.paths));
            if std::mem::replace(&mut before, now.clone()) != now || self.files.read.as_ref() == Some(&now) {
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
            let Ok((document, watched)) =
                tokio::task::spawn_blocking(move || (self.read(Saved::read_now), self)).await
            else {
                return tracing::error!("the policy file is no longer being watched");
            };
            self = watched;
            if let Err(error) = self.apply_edit(&sayso, document).await {
                self.files
                    .read
                    .take_if(|_| error.downcast_ref().map(sayso::Error::code) == Some(Code::Unavailable));
                let error = format!("{error:#}").lines().map(visible).collect::<Vec<_>>().join("\n");
                tracing::error!("the policy file was not applied, and the old rules stay in force:\n{error}");
            }
        }
    }

    /// Does nothing if the files turn out to be still changing. They are then read again.
    async fn apply_edit(&mut self, sayso: &Sayso, document: Result<PackedDocument>) -> Result<()> {
        let loosens = |document: &PackedDocument| !restraints(document.rules()).is_superset(&self.restraints);
        // Not every writer keeps its file open.
        if document.as_ref().is_ok_and(loosens) || self.files.was_emptied() {
            let until = Instant::now() + LONG_QUIET;
            while Instant::now() < until && self.files.is_as_read() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
        if !self.files.is_as_read() || self.writers.unfinished(&self.files.paths).is_some() {
            self.files.read = None;
            return Ok(());
        }
        self.apply(sayso, document?, false).await
    }

    fn read(&mut self, read: fn(&mut Saved) -> Result<PolicyFile>) -> Result<PackedDocument> {
        let mut file = read(&mut self.files)?;
        self.is_blank = file.is_blank();
        file.document.fill_secrets(crate::remote::variable)?;
        file.warnings.iter().for_each(|warning| tracing::warn!("{}", visible(&warning.problem.to_string())));
        Ok(file.document)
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
