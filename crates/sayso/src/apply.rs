//! Applying and exporting the policy file.
//!
//! The file owns what it declares. An apply adds what is new, removes what the file no longer
//! declares, and leaves alone what the API wrote.

use std::sync::Arc;

use sayso_policy::{Document, Fact, Model};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::error::first_few;
use crate::state::rows::{self, Stored};
use crate::state::{Scan, State, blocking};
use crate::store::{Change, FactRow, Revision};
use crate::{Caller, Channel, Code, Error, Replay, Result};

/// What an apply changed, or would change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// The revision now in force.
    pub revision: Revision,
    /// The digest of the rules that the file declares.
    pub version: String,
    /// Set when [`Caller::offer`] left a later version in force.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
    /// In a preview, the recent actions that would be decided differently.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// What is new.
    pub added: Tally,
    /// What was there, and is now different or now the file's.
    pub changed: Tally,
    /// What the file no longer declares.
    pub removed: Tally,
}

/// How many facts, and which.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many.
    pub count: usize,
    /// The first hundred, such as `policy large-refunds`.
    pub first: Vec<String>,
}

impl Tally {
    fn note(&mut self, row: &FactRow) {
        const LISTED: usize = 100;
        // A line that moved changes no rule.
        if row.key != rows::ORIGIN {
            self.count += 1;
            self.first.extend((self.count <= LISTED).then(|| row.key.clone()));
        }
    }
}

impl Caller {
    /// Replaces the organization's policy file, all or nothing. For admins.
    ///
    /// When it returns, every decision sees the change. Applying the same file again changes nothing.
    pub async fn apply(&self, document: Document) -> Result<Applied> {
        let (revision, applied) = self.change(self.declared(document).await?).await?;
        Ok(Applied { revision, ..applied })
    }

    /// As [`Caller::apply`], for a node that shares its store with nodes that may have other files.
    ///
    /// A version that was in force once and has been replaced is not brought back, so a node that
    /// restarts with the old file during a deploy undoes nothing. The exception is when `moving_from`
    /// is the version in force: then this node's own file has been changed back.
    pub async fn offer(&self, document: Document, moving_from: Option<&str>) -> Result<Applied> {
        let offer = Some(Offer { moving_from: moving_from.map(Into::into) });
        let (revision, applied) = self.change(Declared { offer, ..self.declared(document).await? }).await?;
        Ok(Applied { revision, ..applied })
    }

    /// Checks a policy file and reports what [`Caller::apply`] would change, and which recent
    /// actions it would decide differently. For admins.
    pub async fn preview(&self, document: Document) -> Result<Applied> {
        let declared = self.declared(document).await?;
        let no_change_meanwhile = self.org.gate.read().await;
        let state = self.org.state();
        let Plan { changes, output, .. } = declared.plan(self, &state).await?;
        drop(no_change_meanwhile);
        let present = Arc::clone(&state);
        let proposed = blocking(move || present.after(&changes)).await?;
        Ok(Applied { replay: Some(self.replay(&state, &proposed.snapshot).await?), ..output })
    }

    /// The organization's rules as one policy file, with the tuples that the API wrote. For admins.
    pub async fn export(&self) -> Result<Document> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        blocking(move || Ok::<_, Error>(state.snapshot.to_document())).await
    }

    async fn declared(&self, document: Document) -> Result<Declared> {
        self.require_admin()?;
        let own = self.organization().slug;
        if let Some(other) = document.org.as_ref().filter(|named| ***named != *own) {
            let message =
                format!("the file is for the organization `{other}`, and this caller belongs to `{own}`");
            return Err(Error::new(Code::Forbidden, message));
        }
        document.notices.iter().try_for_each(|to| Channel::of(to).map(drop))?;
        blocking(move || -> Result<_> {
            let file = document.origin.as_ref().map(|origin| origin.file.clone()).unwrap_or_default();
            let (mut model, mut rows) = (Model::default(), Vec::new());
            for fact in document.into_facts()? {
                rows.push(FactRow::of_fact(&fact, true)?);
                if let Fact::Model(declared) = fact {
                    model = declared;
                }
            }
            rows.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            rows.dedup();
            let mut digest = Sha256::new();
            for row in rows.iter().filter(|row| row.key != rows::ORIGIN) {
                digest.update(rows::encode(&[&row.key, &row.body])?);
            }
            Ok(Declared { file, model, rows, version: hex::encode(digest.finalize()), offer: None })
        })
        .await
    }
}

struct Declared {
    file: String,
    model: Model,
    /// In the order of their keys.
    rows: Vec<FactRow>,
    version: String,
    offer: Option<Offer>,
}

struct Offer {
    moving_from: Option<String>,
}

impl Declared {
    fn is_superseded(&self, versions: &[String]) -> bool {
        let Some((offer, (present, past))) = self.offer.as_ref().zip(versions.split_last()) else {
            return false;
        };
        past.contains(&self.version) && offer.moving_from.as_ref() != Some(present)
    }

    /// The change that makes this version the present one, if it is not.
    fn note_version(&self, versions: &[String]) -> Result<Option<Change>> {
        const REMEMBERED: usize = 256;
        let recent = versions.iter().skip(versions.len().saturating_sub(REMEMBERED));
        let all: Vec<_> = recent.filter(|version| **version != self.version).chain([&self.version]).collect();
        Ok((versions.last() != Some(&self.version)).then_some(Change::Put(FactRow::of_versions(&all)?)))
    }

    fn outcome(&self, changes: Vec<Change>, applied: Applied) -> Plan<Applied> {
        let Applied { version, added, changed, removed, .. } = &applied;
        let context = json!({"version": version, "added": added, "changed": changed, "removed": removed});
        Plan {
            changes,
            output: applied,
            event: "policy.applied",
            target: ("file", self.file.clone()),
            context,
        }
    }
}

impl Planner for Declared {
    type Output = Applied;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Applied>> {
        let new_model = self.model.text() != state.snapshot.model().text();
        let (mut changes, mut stranded) = (Vec::new(), Vec::new());
        let mut applied =
            Applied { revision: state.head.revision, version: self.version.clone(), ..Applied::default() };
        if self.is_superseded(&state.versions) {
            return Ok(self.outcome(changes, Applied { superseded: true, ..applied }));
        }
        changes.extend(self.note_version(&state.versions)?);
        let (mut declared, mut scan) =
            (self.rows.iter().peekable(), Scan::new(&*caller.node.store, caller.org.number));
        let mut put = |changes: &mut Vec<Change>, row: &FactRow, was_stored: bool| {
            if was_stored { &mut applied.changed } else { &mut applied.added }.note(row);
            changes.push(Change::Put(row.clone()));
        };
        while let Some(page) = scan.next().await? {
            for stored in page {
                while let Some(new) = declared.next_if(|row| row.key < stored.key) {
                    put(&mut changes, new, false);
                }
                match declared.next_if(|row| row.key == stored.key) {
                    Some(same) if *same == stored => {}
                    Some(different) => put(&mut changes, different, true),
                    None if stored.from_file => {
                        applied.removed.note(&stored);
                        changes.push(Change::Remove(stored));
                    }
                    None if new_model => stranded.extend(match stored.read()? {
                        Stored::Fact(Fact::Tuple(tuple)) if self.model.check_tuple(&tuple).is_err() => {
                            Some(format!("`{tuple}`"))
                        }
                        Stored::Fact(Fact::Policy(policy))
                            if policy.check_approvers_in(&self.model).is_err() =>
                        {
                            Some(format!("the approvers of the policy `{}`", policy.name))
                        }
                        _ => None,
                    }),
                    None => {}
                }
            }
        }
        declared.for_each(|new| put(&mut changes, new, false));
        if !stranded.is_empty() {
            // Ignoring them would be silent, and an ignored ban grants access.
            let message = format!(
                "the model would strand stored tuples; delete them first: {}",
                first_few(&stranded, ", ")
            );
            return Err(Error::new(Code::StrandedTuples, message));
        }
        crate::directory::follow(state, &mut changes, Vec::new(), caller.now())?;
        Ok(self.outcome(changes, applied))
    }
}
