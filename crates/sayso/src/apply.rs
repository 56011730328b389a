//! Applying and exporting the policy file.
//!
//! The file owns what it declares. An apply adds what is new, removes what the file no longer
//! declares, and leaves alone what the API wrote.

use std::collections::HashSet;
use std::sync::Arc;

use sayso_policy::{Document, Fact, Model};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::change::{Plan, Planner, check_no_nul};
use crate::error::first_few;
use crate::file::PackedDocument;
use crate::state::pack::{Effect, PACK, Unpacker, each_effect, kind_of};
use crate::state::{State, blocking, rows};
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

impl Applied {
    fn note(&mut self, effect: Effect, fact: &FactRow) {
        const LISTED: usize = 100;
        let tally = match effect {
            // A line that moved changes no rule.
            _ if fact.key == rows::ORIGIN => return,
            Effect::Added => &mut self.added,
            Effect::Changed => &mut self.changed,
            Effect::Removed => &mut self.removed,
        };
        tally.count += 1;
        tally.first.extend((tally.count <= LISTED).then(|| fact.key.clone()));
    }
}

impl Caller {
    /// Replaces the organization's policy file, all or nothing. For admins.
    ///
    /// When it returns, every decision sees the change. Applying the same file again changes nothing.
    pub async fn apply(&self, document: impl Into<PackedDocument>) -> Result<Applied> {
        let (revision, applied) = self.change(self.declared(document.into()).await?).await?;
        Ok(Applied { revision, ..applied })
    }

    /// As [`Caller::apply`], for a node that shares its store with nodes that may have other files.
    ///
    /// A version that was in force once and has been replaced is not brought back, so a node that
    /// restarts with the old file during a deploy undoes nothing. The exception is when `moving_from`
    /// is the version in force: then this node's own file has been changed back.
    pub async fn offer(
        &self,
        document: impl Into<PackedDocument>,
        moving_from: Option<&str>,
    ) -> Result<Applied> {
        let offer = Some(Offer { moving_from: moving_from.map(Into::into) });
        let (revision, applied) =
            self.change(Declared { offer, ..self.declared(document.into()).await? }).await?;
        Ok(Applied { revision, ..applied })
    }

    /// Checks a policy file and reports what [`Caller::apply`] would change, and which recent
    /// actions it would decide differently. For admins.
    pub async fn preview(&self, document: impl Into<PackedDocument>) -> Result<Applied> {
        let declared = self.declared(document.into()).await?;
        let no_change_meanwhile = self.org.gate.read().await;
        let state = self.org.state();
        let Plan { changes, output, .. } = declared.plan(self, &state).await?;
        drop(no_change_meanwhile);
        let present = Arc::clone(&state);
        let proposed = blocking(move || present.after(&changes)).await?;
        Ok(Applied { replay: Some(self.replay(&state, &proposed.snapshot).await?), ..output })
    }

    /// The organization's rules as one policy file, with the tuples that the API wrote. For admins.
    ///
    /// Groups from company login are left out. A file would own them, and keep a user in one for good.
    pub async fn export(&self) -> Result<Document> {
        self.require_admin()?;
        let no_change_meanwhile = self.org.gate.read().await;
        let (state, claimed) = (self.org.state(), self.claimed_tuples().await?);
        drop(no_change_meanwhile);
        blocking(move || {
            let mut document = state.snapshot.to_document();
            if !claimed.is_empty() {
                document
                    .tuples
                    .retain(|tuple| tuple.relation() != "member" || !claimed.contains(&tuple.to_string()));
            }
            Ok::<_, Error>(document)
        })
        .await
    }

    async fn declared(&self, document: PackedDocument) -> Result<Declared> {
        self.require_admin()?;
        let own = self.organization().slug;
        if let Some(other) = document.rules().org.as_ref().filter(|named| ***named != *own) {
            let message =
                format!("the file is for the organization `{other}`, and this caller belongs to `{own}`");
            return Err(Error::new(Code::Forbidden, message));
        }
        document.rules().notices.iter().try_for_each(|to| Channel::of(to).map(drop))?;
        blocking(move || -> Result<_> {
            let file = document.rules().origin.as_ref().map(|origin| origin.file.clone()).unwrap_or_default();
            let (model, packs) = document.into_packs()?;
            packs.iter().try_for_each(check_no_nul)?;
            let rules = packs.iter().filter(|pack| pack.last_packed() != Some(rows::ORIGIN));
            let digest = rules.fold(Sha256::new(), |digest, pack| digest.chain_update(&*pack.body));
            Ok(Declared { file, model, packs, version: hex::encode(digest.finalize()), offer: None })
        })
        .await
    }
}

struct Declared {
    file: String,
    model: Model,
    /// In the order of their keys.
    packs: Vec<FactRow>,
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

    /// Removes the stored packs that are not declared, and puts the declared ones that are not stored.
    async fn replace_packs(&self, caller: &Caller) -> Result<Vec<Change>> {
        let (mut changes, mut declared, mut scan) = (Vec::new(), self.packs.iter().peekable(), caller.scan());
        while let Some(stored) = scan.next_with(PACK).await? {
            while let Some(new) = declared.next_if(|pack| pack.key < stored.key) {
                changes.push(Change::Put(new.clone()));
            }
            if declared.next_if(|pack| **pack == stored).is_none() {
                changes.push(Change::Remove(stored));
            }
        }
        changes.extend(declared.cloned().map(Change::Put));
        Ok(changes)
    }

    /// Refuses a model that what the API wrote does not fit. Ignoring those would be silent, and an
    /// ignored ban grants access.
    async fn check_none_stranded(&self, caller: &Caller, taken_over: &[FactRow]) -> Result<()> {
        let taken_over: HashSet<_> = taken_over.iter().map(|row| &row.key).collect();
        let (mut stranded, mut scan) = (Vec::new(), caller.scan());
        for kind in ["policy ", rows::TUPLE] {
            while let Some(row) = scan.next_with(kind).await? {
                stranded.extend(match row.fact()? {
                    _ if taken_over.contains(&row.key) => None,
                    Fact::Tuple(tuple) => self.model.check_tuple(&tuple).err().map(|_| format!("`{tuple}`")),
                    Fact::Policy(policy) if policy.check_approvers_in(&self.model).is_err() => {
                        Some(format!("the approvers of the policy `{}`", policy.name))
                    }
                    _ => None,
                });
            }
        }
        if stranded.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the model would strand stored tuples; delete them first: {}",
            first_few(&stranded, ", ")
        );
        Err(Error::new(Code::StrandedTuples, message))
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
        let mut applied =
            Applied { revision: state.head.revision, version: self.version.clone(), ..Applied::default() };
        if self.is_superseded(&state.versions) {
            return Ok(self.outcome(Vec::new(), Applied { superseded: true, ..applied }));
        }
        let mut changes = self.replace_packs(caller).await?;
        let taken_over = taken_over(caller, &changes).await?;
        if self.model.text() != state.snapshot.model().text() {
            self.check_none_stranded(caller, &taken_over).await?;
        }
        changes.extend(taken_over.into_iter().map(Change::Remove));
        // The gate is held, so this is `state`.
        let (held, now) = (caller.org.state(), caller.now());
        let (mut changes, applied) = blocking(move || -> Result<_> {
            let mut records = Vec::new();
            each_effect(&changes, |effect, fact| {
                applied.note(effect, fact);
                records.extend((kind_of(&fact.key) != "tuple").then(|| effect.on(fact)));
                Ok::<_, Error>(())
            })?;
            let declared = records.len();
            crate::directory::follow(&held, &mut records, Vec::new(), now)?;
            changes.extend(records.drain(declared..));
            Ok((changes, applied))
        })
        .await?;
        changes.extend(self.note_version(&state.versions)?);
        Ok(self.outcome(changes, applied))
    }
}

/// The rows that the API wrote for facts that these changes put in packs.
async fn taken_over(caller: &Caller, changes: &[Change]) -> Result<Vec<FactRow>> {
    let (mut taken, mut scan) = (Vec::new(), caller.scan());
    for change in changes {
        let Change::Put(pack) = change else { continue };
        let mut facts = Unpacker::new([pack])?;
        let first = facts.fact().map(|fact| fact.key.clone()).unwrap_or_default();
        while let Some(row) = scan.next_if(&first, |key| Some(key) <= pack.last_packed()).await? {
            taken.extend(facts.find(&row.key)?.map(|_| row));
        }
    }
    Ok(taken)
}
