//! Limits and spend ceilings: what an action is charged, and when that is given back.
//!
//! A lease reserves until it expires, so one that lapses unused frees its share with nothing more
//! done. A consume holds the charge for the limit's window, or under a grant for good. A receipt
//! settles it. The store adds a charge only if it fits, in the same transaction as the step.

use std::collections::HashSet;

use sayso_policy::{Limit, Money, Per, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::step::Step;
use crate::delegation::Chain;
use crate::store::{Charge, Usage};
use crate::{Code, Error, Millis, Result};

/// No overrun takes a total past this, which is far above any cap, so that none overflows.
const HIGHEST_TOTAL: i64 = 1 << 62;

/// One total that an action counts towards.
pub(super) struct Budget {
    key: String,
    /// `None` for a count of calls.
    currency: Option<String>,
    amount: i64,
    cap: i64,
    /// `None` for a grant's ceiling, which never frees up.
    window: Option<Millis>,
    /// For a refusal.
    label: String,
    message: Option<String>,
}

/// A charge of money that the receipt will settle.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Held {
    key: String,
    currency: String,
    amount: i64,
    frees_at: Millis,
}

impl Step<'_> {
    /// Every total that the action counts towards. Fails if it could not fit even an empty one.
    pub(super) fn budgets(&self, chain: &Chain) -> Result<Vec<Budget>> {
        let spend = self.action.request.spend.as_ref();
        let ceilings = chain.0.iter().filter_map(|grant| {
            let limit = grant.bounds.spend_limit.as_ref()?;
            let label = format!("the ceiling of the grant `{}`", grant.delegation_id);
            Some(Budget::of_money(grant.ledger_key(), limit, spend, label))
        });
        let (mut budgets, members): (Vec<_>, _) = (ceilings.collect(), chain.members_for(&self.action));
        if !self.state.snapshot.has_limits() {
            return Ok(budgets);
        }
        for (limit, through) in
            self.question(&members).as_request(|request| self.state.snapshot.limits_on(request, &members))
        {
            let payers: Vec<String> = match (limit.per, through) {
                (Per::Org, _) => vec![String::new()],
                (Per::User, _) => members.iter().take(1).map(ToString::to_string).collect(),
                (Per::Agent, Subject::Agent(_)) => vec![through.to_string()],
                (Per::Agent, Subject::User(_)) => members.iter().skip(1).map(ToString::to_string).collect(),
            };
            for payer in payers {
                budgets.extend(Budget::of_limit(limit, &payer, spend)?);
            }
        }
        budgets.sort_by(|a, b| a.key.cmp(&b.key));
        budgets.dedup_by(|a, b| a.key == b.key);
        let never_fits = budgets.iter().find(|budget| budget.amount > budget.cap).map(Budget::too_small);
        never_fits.map_or(Ok(budgets), Err)
    }

    /// An idempotency key that is used again after retention has removed its action gives the same
    /// id. With the time, the new action's charges are added to the old one's and do not replace them.
    pub(super) fn ledger_entry(&self) -> String {
        format!("{}@{}", self.action.action_id, self.action.created_at)
    }

    pub(super) async fn usage(&self, keys: Vec<String>) -> Result<Vec<Usage>> {
        let caller = self.caller;
        Ok(caller.node.store.usage(caller.org.number, keys, &self.ledger_entry(), self.now).await?)
    }

    /// The action's budgets, once it is known that it may fit them.
    ///
    /// They are read only after a commit has failed: the commit is what tests them.
    pub(super) async fn affordable(&self) -> Result<Vec<Budget>> {
        let budgets = self.budgets(&self.authority()?)?;
        if self.is_retry && !budgets.is_empty() {
            let usage = self.usage(budgets.iter().map(|budget| budget.key.clone()).collect()).await?;
            let over = |(budget, usage): &(&Budget, Usage)| {
                budget.amount > usage.own && usage.used.saturating_add(budget.amount) > budget.cap
            };
            if let Some((budget, usage)) = budgets.iter().zip(usage).find(over) {
                return Err(self.refuse(budget.refusal(usage)));
            }
        }
        Ok(budgets)
    }

    /// What is left of each total that the action would count towards.
    pub(super) async fn allowances(&self) -> Result<Vec<Allowance>> {
        let budgets = self.authority().and_then(|chain| self.budgets(&chain)).unwrap_or_default();
        // Only actions are charged.
        if budgets.is_empty() || self.action.purpose.is_some() {
            return Ok(Vec::new());
        }
        let usage = self.usage(budgets.iter().map(|budget| budget.key.clone()).collect()).await?;
        let allowances = budgets.into_iter().zip(usage).map(|(budget, usage)| Allowance {
            currency: budget.currency,
            window: budget.window,
            cap: budget.cap.unsigned_abs(),
            left: budget.cap.saturating_sub(usage.used).max(0).unsigned_abs(),
            takes: budget.amount.unsigned_abs(),
        });
        Ok(allowances.collect())
    }

    pub(super) fn reserve(&mut self, budgets: &[Budget], until: Millis) {
        self.charges = budgets.iter().filter_map(|budget| budget.charge(until)).collect();
        self.progress.reserved = self.charges.iter().map(|charge| charge.key.clone()).collect();
    }

    /// Gives back at once what a lease reserved, for an action that will not run.
    pub(super) fn release(&mut self) {
        let keys = std::mem::take(&mut self.progress.reserved).into_iter();
        self.charges = keys.map(|key| Charge { key, amount: 0, frees_at: self.now, cap: None }).collect();
    }

    pub(super) fn hold(&mut self, budgets: &[Budget]) {
        let frees_at =
            |budget: &Budget| budget.window.map_or(Millis::MAX, |window| self.now.saturating_add(window));
        self.charges = budgets.iter().filter_map(|budget| budget.charge(frees_at(budget))).collect();
        let held = budgets.iter().filter_map(|budget| {
            Some(Held {
                key: budget.key.clone(),
                currency: budget.currency.clone()?,
                amount: budget.amount,
                frees_at: frees_at(budget),
            })
        });
        (self.progress.held, self.progress.reserved) = (held.collect(), Vec::new());
    }

    /// Whether a limit, or a grant with one of these ledger keys, still counts the action. If it were
    /// forgotten, a new action with its idempotency key would be charged in its place, and not beside it.
    pub(super) fn still_counts(&self, ledgers: &HashSet<String>) -> bool {
        let (Some(started), Some(_)) = (&self.progress.started, &self.action.request.idempotency_key) else {
            return false;
        };
        let is_held = |held: &Held| match held.frees_at {
            Millis::MAX => ledgers.contains(&held.key),
            frees_at => frees_at > self.now,
        };
        let budgets = self.lineage().and_then(|chain| self.budgets(&chain)).unwrap_or_default();
        let mut windows = budgets.iter().filter_map(|budget| budget.window);
        self.progress.held.iter().any(is_held)
            || windows.any(|window| started.started_at.saturating_add(window) > self.now)
    }

    /// Charges what the effect really cost, even past a cap. Those who gain by a lower figure are
    /// not believed about one, and nor is a receipt that says nothing of that currency.
    pub(super) async fn settle(&mut self, costs: &[Money]) -> Result<()> {
        let may_lower = !self.is_party();
        let settled =
            self.progress.held.iter().filter_map(|Held { key, currency, amount: held, frees_at }| {
                let costs =
                    costs.iter().filter(|cost| cost.currency == *currency).map(|cost| cost.amount_minor);
                let cost =
                    costs.reduce(u64::saturating_add)?.min(sayso_policy::json::MAX_INTEGER).cast_signed();
                (cost > *held || cost < *held && may_lower).then(|| Charge {
                    key: key.clone(),
                    amount: cost,
                    // A charge of nothing must not be given as the next to free up.
                    frees_at: if cost == 0 { self.now } else { *frees_at },
                    cap: Some(HIGHEST_TOTAL),
                })
            });
        let mut charges: Vec<_> = settled.collect();
        if self.is_retry && !charges.is_empty() {
            let usage = self.usage(charges.iter().map(|charge| charge.key.clone()).collect()).await?;
            let fits = |(charge, usage): &(Charge, Usage)| {
                charge.amount <= usage.own || usage.used.saturating_add(charge.amount) <= HIGHEST_TOTAL
            };
            charges = charges.into_iter().zip(usage).filter(fits).map(|(charge, _)| charge).collect();
        }
        self.charges = charges;
        Ok(())
    }
}

impl Budget {
    fn of_money(key: String, most: &Money, spend: Option<&Money>, label: String) -> Self {
        let (amount, cap) =
            (spend.map_or(0, |spend| spend.amount_minor).cast_signed(), most.amount_minor.cast_signed());
        Self { key, currency: Some(most.currency.clone()), amount, cap, window: None, label, message: None }
    }

    fn of_limit(limit: &Limit, payer: &str, spend: Option<&Money>) -> Result<Vec<Self>> {
        let label = format!("a limit per {}", limit.window);
        // With the payer's length, since both it and the name may hold spaces.
        let key = |unit: &str| format!("limit {unit} {} {payer} {}", payer.len(), limit.name);
        let money = limit.spend.as_ref().map(|most| match spend {
            Some(spend) if spend.currency == most.currency => {
                Ok(Self::of_money(key(&most.currency), most, Some(spend), label.clone()))
            }
            _ => Err(Error::new(
                Code::LimitExceeded,
                format!("{label} applies, so the action needs a `spend` in {}", most.currency),
            )),
        });
        let calls = limit.calls.map(|most| Self {
            key: key("calls"),
            currency: None,
            amount: 1,
            cap: most.cast_signed(),
            window: None,
            label: label.clone(),
            message: None,
        });
        let both = money.transpose()?.into_iter().chain(calls);
        Ok(both
            .map(|budget| Self { window: limit.window_millis(), message: limit.message.clone(), ..budget })
            .collect())
    }

    fn charge(&self, frees_at: Millis) -> Option<Charge> {
        (self.amount > 0).then(|| Charge {
            key: self.key.clone(),
            amount: self.amount,
            frees_at,
            cap: Some(self.cap),
        })
    }

    /// Nothing has been read of the total, so this tells no headroom.
    fn too_small(&self) -> Error {
        self.exceeded(&format!("allows {} in all", self.show(self.cap)), "")
    }

    fn refusal(&self, usage: Usage) -> Error {
        let left = self.cap.saturating_sub(usage.used).max(0);
        let frees_at = usage.next_free.filter(|&at| at != Millis::MAX);
        let when = frees_at
            .and_then(|at| jiff::Timestamp::from_millisecond(at).ok())
            .map(|at| format!("; more frees up at {at}"));
        let headroom = Headroom { remaining: left.unsigned_abs(), currency: self.currency.clone(), frees_at };
        self.exceeded(&format!("has {} left", self.show(left)), &when.unwrap_or_default())
            .with_headroom(headroom)
    }

    fn exceeded(&self, room: &str, when: &str) -> Error {
        let own = self.message.as_ref().map(|message| format!("{message} ")).unwrap_or_default();
        let code = if self.window.is_some() { Code::LimitExceeded } else { Code::SpendExceeded };
        Error::new(
            code,
            format!("{own}{} {room}, and this takes {}{when}", self.label, self.show(self.amount)),
        )
    }

    fn show(&self, amount: i64) -> String {
        match &self.currency {
            Some(currency) => Money::new(amount.unsigned_abs(), currency).to_string(),
            None if amount == 1 => "1 call".into(),
            None => format!("{amount} calls"),
        }
    }
}

/// What is left of a limit or a ceiling that refused an action.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Headroom {
    /// Minor units of the currency, or calls if there is none.
    pub remaining: u64,
    /// The limit's currency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// When the next part of what is used frees up. Absent if none ever will.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frees_at: Option<Millis>,
}

/// A limit or a ceiling that an action would count towards.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance {
    /// The amounts are in its minor units, or are calls if there is none.
    pub currency: Option<String>,
    /// A limit's window. `None` for a grant's ceiling.
    pub window: Option<Millis>,
    /// The most that it allows.
    pub cap: u64,
    /// What is left now.
    pub left: u64,
    /// What the action would take.
    pub takes: u64,
}
