//! How long records are kept, and the task that deletes them afterwards.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::node::Node;
use crate::store::Purge;
use crate::{Millis, Result, Sayso, clock, limits};

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = HOUR.saturating_mul(24);
/// So that a process which never lives an hour purges too.
const FIRST_ROUND: Duration = Duration::from_secs(60);
/// Rounds after which the actions that were passed over, being open, are looked at again.
const ROUNDS_PER_SCAN: u64 = 24;
/// A nonce or a charge outlives its time by this much, for a node whose clock is behind.
const CLOCK_SKEW: Duration = HOUR;
/// The user that the audit log names for what retention does.
pub(crate) const ACTOR: &str = "(retention)";

/// How long records are kept. Whatever an open action, a live grant or a limit needs is kept longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// An action's input, after its last step, and never longer than the action. 30 days by default.
    pub inputs: Duration,
    /// An action after its last step, a grant after its expiry, and a key after its end. 90 days by default.
    ///
    /// An idempotency key is forgotten with its action.
    pub actions: Duration,
    /// An audit entry. 400 days by default.
    pub audit: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { inputs: DAY * 30, actions: DAY * 90, audit: DAY * 400 }
    }
}

/// What a purge deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Purged {
    /// Actions that lost their input.
    pub inputs: u64,
    /// Whole actions.
    pub actions: u64,
    /// Expired grants.
    pub grants: u64,
    /// Audit entries.
    pub audit_entries: u64,
}

/// The sequences up to which earlier rounds have dealt with an organization's actions.
#[derive(Default)]
struct Scanned {
    inputs: i64,
    actions: i64,
}

impl Sayso {
    /// Deletes now what this organization has kept past its [`Retention`]. That also happens by itself,
    /// every hour.
    pub async fn purge(&self) -> Result<Purged> {
        self.purge_from(&mut Scanned::default()).await
    }

    async fn purge_from(&self, scanned: &mut Scanned) -> Result<Purged> {
        let (caller, Retention { inputs, actions, audit }) = (self.user(ACTOR), self.node.retention);
        caller.require_standing()?;
        // Not the steady time, which a clock that was once ahead has left ahead.
        let now = self.node.clock.source.now();
        let ago = |span| now.saturating_sub(clock::after(0, span));
        self.node.store.purge(self.org.number, Purge::Expired(ago(CLOCK_SKEW))).await?;
        self.node.store.purge(self.org.number, Purge::Counts(ago(actions))).await?;
        caller.expire_credentials(ago(CLOCK_SKEW), ago(actions)).await?;
        let purged = Purged {
            grants: caller.expire_grants(ago(actions)).await?,
            inputs: caller.expire_inputs(&mut scanned.inputs, ago(inputs.min(actions))).await?,
            actions: caller.expire_actions(&mut scanned.actions, ago(actions)).await?,
            audit_entries: caller.prune_audit(ago(audit)).await?,
        };
        caller.close_lapsed(ago(CLOCK_SKEW)).await.map(|()| purged)
    }
}

/// Purges every organization, again and again. Nodes that do so at once do no harm.
pub(crate) async fn run(node: Weak<Node>, retention: Retention, latest_record: Option<Millis>) {
    let Retention { inputs, actions, audit } = retention;
    let Some(now) = node.upgrade().map(|node| node.clock.source.now()) else { return };
    let (mut believed, mut believed_at) = (latest_record.unwrap_or(now), Instant::now());
    let pause = inputs.min(actions).min(audit).clamp(Duration::from_secs(1), HOUR);
    let mut scanned = BTreeMap::<i64, Scanned>::new();
    for round in 0.. {
        tokio::time::sleep(if round == 0 { pause.min(FIRST_ROUND) } else { pause }).await;
        let Some(node) = node.upgrade() else { return };
        let (now, since) = (node.clock.source.now(), believed_at.elapsed());
        if now > clock::after(believed, since + limits::CLOCK_LEAP) && since < DAY {
            tracing::warn!("the clock is far ahead of what came before, so nothing is deleted for a day");
            continue;
        }
        (believed, believed_at) = (now, Instant::now());
        if round % ROUNDS_PER_SCAN == 0 {
            scanned.clear();
        }
        for (number, org) in node.orgs.load_full().iter() {
            let sayso = Sayso { node: Arc::clone(&node), org: Arc::clone(org) };
            match sayso.purge_from(scanned.entry(*number).or_default()).await {
                Ok(purged) if purged == Purged::default() => {}
                Ok(purged) => {
                    tracing::info!(org = &*sayso.organization().slug, ?purged, "old records were deleted")
                }
                Err(error) => {
                    scanned.remove(number);
                    tracing::warn!(
                        error = &error as &dyn std::error::Error,
                        "old records could not be deleted yet"
                    );
                }
            }
        }
    }
}
