//! Token exchange, as in RFC 8693. Whoever holds a token can present it, so an exchange only narrows.

use sayso_policy::{Effect, Subject};
use serde_json::json;

use super::claims::DelegatedToken;
use super::draft::{Draft, Wanted, capabilities};
use super::issue::AccessToken;
use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::delegation::{Chain, ON_BEHALF};
use crate::scope::{intersection, is_class};
use crate::state::State;
use crate::store::{Change, FactRow};
use crate::token::{StoredToken, TokenKind};
use crate::{Caller, Code, Error, Result, Sayso, limits};

pub(super) const GRANT: &str = "token_exchange";

/// A request for a token exchange.
#[derive(Clone, Default)]
pub struct Exchange<'a> {
    /// A key or an access token, of the user or agent whose authority it is.
    pub subject_token: &'a str,
    /// The own key or access token of an agent that is to act for the subject.
    pub actor_token: Option<&'a str>,
    /// What to narrow it to.
    pub wanted: Wanted,
}

impl Sayso {
    /// Gives a token that may do no more, and lasts no longer, than either of those presented.
    pub async fn exchange(
        &self,
        Exchange { subject_token, actor_token, wanted }: Exchange<'_>,
    ) -> Result<AccessToken> {
        let (subject, mut draft) = self.presented("subject", subject_token).await?;
        let must_lose_its_powers = subject.check_may_be_lent()?;
        draft.spellings.clone_from(&wanted.scopes);
        draft.narrow(&subject, &wanted.slugs()?)?;
        draft.bind(&subject, &wanted)?;
        let mut holder = subject.clone();
        if let Some(token) = actor_token {
            let (actor, its_own) = self.presented("actor", token).await?;
            draft.pass_to(&actor, its_own)?;
            holder = actor;
        }
        if draft.sources.len() > limits::TOKEN_SOURCES {
            return Err(invalid_grant("the token has been exchanged too many times; start from a new one"));
        }
        if must_lose_its_powers {
            subject.change(Lend).await?;
        }
        holder.issue(draft).await
    }

    async fn presented(&self, part: &str, token: &str) -> Result<(Caller, Draft)> {
        let is_bearer = |caller: &Caller| match caller.access() {
            Some(access) => !access.claims.sayso.external,
            None => caller.key().is_some_and(|key| key.info.kind == TokenKind::Bearer),
        };
        let refusal = || invalid_grant(format!("the {part} token is not a live token that can be exchanged"));
        let caller = self.in_good_standing(token).await?.filter(is_bearer).ok_or_else(refusal)?;
        let draft = caller
            .draft(GRANT)
            .map_err(|error| if error.code() == Code::Unavailable { error } else { refusal() })?;
        Ok((caller, draft))
    }
}

impl Draft {
    fn pass_to(&mut self, actor: &Caller, its_own: Draft) -> Result<()> {
        let (state, agent) = (actor.org.state(), actor.subject());
        let refused = |message: String| Error::new(Code::DelegationNotAllowed, message);
        if !matches!(agent, Subject::Agent(_)) || its_own.chain.len() > 1 || its_own.resource.is_some() {
            return Err(invalid_grant("the actor token must be an agent's own, and bound to no resource"));
        }
        if self.chain.len() > limits::TOKEN_ACTORS {
            return Err(Error::new(
                Code::DepthExceeded,
                format!("a token has at most {} actors", limits::TOKEN_ACTORS),
            ));
        }
        let held = capabilities(&state, agent);
        if !held.iter().any(|held| held.covers(ON_BEHALF)) {
            return Err(refused(format!("`{agent}` lacks the capability `{ON_BEHALF}`")));
        }
        if !actor.has_scope(ON_BEHALF) {
            return Err(refused(format!("the actor token lacks the scope `{ON_BEHALF}`")));
        }
        // An agent that was not narrowed passes on its capabilities, and a user whatever the actor has.
        let of_subject =
            self.chain.first().map(super::member).filter(|subject| matches!(subject, Subject::Agent(_)));
        let given = self.scopes.take().or_else(|| of_subject.map(|subject| capabilities(&state, subject)));
        let cuts = [its_own.scopes, given].into_iter().flatten();
        let mut scopes = cuts.fold(held, |scopes, cut| intersection(&cut, &scopes));
        scopes.retain(|scope| !is_class(scope.as_str()));
        (self.scopes, self.until) = (Some(scopes), self.until.min(its_own.until));
        self.chain.extend(its_own.chain);
        self.sources.extend(its_own.sources);

        let (id, needs, key_id) = Default::default();
        let chain = Chain::of_token(&DelegatedToken {
            id,
            chain: self.chain.clone(),
            expires_at: self.until,
            needs,
            key_id,
        });
        state.check_live(&chain, actor.now()).map_err(|refusal| refused(refusal.to_string()))?;
        self.check_scopes()
    }
}

impl Caller {
    /// Refuses a token that can approve or administer. Gives whether it is one that could come to: its
    /// user may be asked for consent, or made an approver later.
    fn check_may_be_lent(&self) -> Result<bool> {
        let Subject::User(user) = self.subject() else { return Ok(false) };
        let has_room = self.has_room_for_powers();
        let (state, now) = (self.org.state(), self.now());
        let snapshot = &state.snapshot;
        let asks = snapshot.policies().filter(|policy| policy.effect == Effect::RequireApproval);
        let mut approvers = asks.flat_map(|policy| policy.approvers.as_deref().unwrap_or_default());
        let mut permissions = ["actions.approve", "jit.approve", "abac.manage"].into_iter();
        let has_powers = has_room
            && (snapshot.is_admin(user)
                || permissions.any(|name| snapshot.has_permission(self.subject(), name, now))
                || approvers.any(|set| snapshot.includes_user(set, user, now)));
        match has_powers {
            true => Err(invalid_grant(
                "the subject token can approve or administer; give the agent one with just the scopes that it needs",
            )),
            false => Ok(has_room),
        }
    }
}

/// Marks a user's key as one that an agent may hold.
struct Lend;

impl Planner for Lend {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<()>> {
        let found = caller.key().and_then(|key| state.tokens.get(&key.digest));
        let mut token = StoredToken::clone(found.ok_or_else(crate::token::invalid)?);
        let is_first = token.info.exchanged_at.is_none();
        token.info.exchanged_at.get_or_insert(caller.now());
        let changes = is_first.then_some(Change::Put(FactRow::of_token(&token)?)).into_iter().collect();
        let (target, context) = (("token", token.info.id.clone()), json!(token.info));
        Ok(Plan { changes, output: (), event: "token.narrowed", target, context })
    }
}

fn invalid_grant(message: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(Code::InvalidGrant, message)
}
