//! Making, listing and revoking stored tokens.

use sayso_policy::{Denial, ObjectRef, Subject, User};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{NewToken, StoredToken, TokenInfo, TokenKind, TokenRequest, invalid};
use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::random::random;
use crate::state::State;
use crate::store::{Change, FactRow, Store};
use crate::{Caller, Code, Error, Millis, Result, Sayso, limits};

impl Sayso {
    /// Gives `admin` its first token, with this secret or a random one.
    ///
    /// `None` if the organization has ever had a token, so a restart brings back no revoked one.
    pub async fn first_token(&self, secret: Option<&str>) -> Result<Option<NewToken>> {
        if secret
            .is_some_and(|secret| secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(Error::invalid("a token is made of visible ASCII characters, with no spaces"));
        }
        if !self.org.current.load().tokens.is_empty() {
            return Ok(None);
        }
        let mint = Mint::new(TokenRequest::new(Subject::User(User::ADMIN))?, secret, self.node.clock.now())?;
        let (_, made) = self.admin().change(Mint { only_first: true, ..mint }).await?;
        Ok(made)
    }

    /// Makes a token directly in a store, whether or not its servers are running. This is the
    /// way back in when the last admin token is lost.
    pub async fn recover_token(
        store: Box<dyn Store>,
        organization: Option<&str>,
        request: TokenRequest,
    ) -> Result<NewToken> {
        let first = Self::builder().boxed_store(store).build().await?;
        let sayso = organization.map_or_else(|| Ok(first.clone()), |slug| first.within(slug))?;
        let token = sayso.admin().create_token(request).await;
        first.close().await.and(token)
    }
}

impl Caller {
    /// Makes a token for a known agent or user. For admins.
    pub async fn create_token(&self, request: TokenRequest) -> Result<NewToken> {
        let (_, made) = self.change(Mint::new(request, None, self.now())?).await?;
        made.ok_or_else(invalid)
    }

    /// The organization's tokens, dead ones too, oldest first. For admins.
    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let mut tokens: Vec<_> =
            self.survey(|state| Ok(state.tokens.values().map(|token| token.info.clone()).collect()))?;
        tokens.sort_by(|a, b| (a.created_at, &a.id).cmp(&(b.created_at, &b.id)));
        Ok(tokens)
    }

    /// Revokes a token by its id. For admins. When it returns, the token opens nothing.
    pub async fn revoke_token(&self, id: &str) -> Result<TokenInfo> {
        self.change(Revoke(id.into())).await.map(|(_, info)| info)
    }

    /// Gives an agent a new key or client secret, and in the same commit revokes its others of that
    /// kind, with the access tokens that came from them. For admins.
    pub async fn rotate_token(&self, agent_id: &str, kind: TokenKind) -> Result<NewToken> {
        let request = TokenRequest { kind, ..TokenRequest::new(Subject::Agent(agent_id))? };
        let new = Some(Mint::new(request, None, self.now())?);
        let (_, made) = self.change(Replace { agent: agent_id.into(), kind, new }).await?;
        made.ok_or_else(invalid)
    }

    /// Revokes all of an agent's keys, or all of its client secrets. For admins.
    pub async fn revoke_tokens(&self, agent_id: &str, kind: TokenKind) -> Result<()> {
        self.change(Replace { agent: agent_id.into(), kind, new: None }).await.map(drop)
    }
}

struct Mint {
    token: NewToken,
    only_first: bool,
}

impl Mint {
    fn new(
        TokenRequest { subject, expires_at, scopes, kind }: TokenRequest,
        secret: Option<&str>,
        now: Millis,
    ) -> Result<Self> {
        let holder = Subject::new(subject.kind(), subject.id())?;
        if expires_at.is_some_and(|expiry| expiry <= now) {
            return Err(Error::invalid("`expiresAt` is not in the future"));
        }
        if scopes.len() > limits::LIST_ITEMS {
            return Err(Error::invalid(format!("a token has at most {} scopes", limits::LIST_ITEMS)));
        }
        let prefix = match (kind, holder) {
            (TokenKind::Bearer, Subject::Agent(_)) => "agk",
            (TokenKind::Bearer, Subject::User(_)) => "usk",
            (TokenKind::ClientSecret, Subject::Agent(_)) => "acs",
            (TokenKind::OrganizationKey, Subject::User(_)) => "lmk",
            _ => {
                return Err(Error::invalid(
                    "a client secret is an agent's, and an organization key a user's",
                ));
            }
        };
        let secret = secret.map_or_else(|| random::<32>(prefix), |secret| Ok(secret.into()))?;
        let (id, subject) = (random::<8>("tok")?, ObjectRef::new(holder.kind(), holder.id())?);
        let info = TokenInfo {
            id,
            subject,
            kind,
            scopes,
            created_at: now,
            expires_at,
            revoked_at: None,
            exchanged_at: None,
        };
        Ok(Self { token: NewToken { secret, info }, only_first: false })
    }
}

impl Planner for Mint {
    type Output = Option<NewToken>;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Self::Output>> {
        let NewToken { secret, info } = &self.token;
        let is_known = match info.holder() {
            Subject::Agent(id) => state.snapshot.agent(id).is_some(),
            user => state.snapshot.standing(user) != Err(Denial::UnknownSubject),
        };
        if !is_known {
            let (subject, key) = (&info.subject, info.subject.kind());
            return Err(Error::new(
                Code::NotFound,
                format!("`{subject}` is not known; add it under `{key}s` in the policy file"),
            ));
        }
        let wanted = !self.only_first || state.tokens.is_empty();
        let stored = StoredToken { digest: Sha256::digest(secret).into(), info: info.clone() };
        if wanted && caller.node.token_homes.load().contains_key(&stored.digest) {
            return Err(Error::new(Code::AlreadyExists, "that secret is another organization's token"));
        }
        put(&stored, wanted, "token.issued", wanted.then(|| self.token.clone()))
    }
}

struct Revoke(String);

impl Planner for Revoke {
    type Output = TokenInfo;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<TokenInfo>> {
        let found = state.tokens.with_id(&self.0);
        // The text is not repeated, in case it is a secret given by mistake.
        let found = found
            .ok_or_else(|| Error::new(Code::NotFound, "no token has that id; an id starts with `tok_`"))?;
        let token = found.revoked(caller.now());
        put(&token, found.info.revoked_at.is_none(), "token.revoked", token.info.clone())
    }
}

/// As [`Revoke`], for a caller who has shown the token itself.
pub(crate) struct RevokeOwn(pub(crate) String);

impl Planner for RevokeOwn {
    type Output = TokenInfo;
    const SCOPE: Scope = Scope::Evaluate;
    const REVOKES: bool = true;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<TokenInfo>> {
        Revoke(self.0.clone()).plan(caller, state).await
    }
}

struct Replace {
    agent: String,
    kind: TokenKind,
    new: Option<Mint>,
}

impl Planner for Replace {
    type Output = Option<NewToken>;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Self::Output>> {
        state.snapshot.agent(&self.agent).ok_or_else(|| Error::not_found("agent"))?;
        let (target, context) = (("agent", self.agent.clone()), json!({"kind": self.kind}));
        let mut plan = match &self.new {
            Some(mint) => mint.plan(caller, state).await?,
            None => Plan { changes: Vec::new(), output: None, event: "token.revoked", target, context },
        };
        let (now, mut revoked) = (caller.now(), Vec::new());
        for token in state.tokens.of(Subject::Agent(&self.agent)) {
            if token.info.kind == self.kind && token.info.is_live(|| now) {
                plan.changes.push(Change::Put(FactRow::of_token(&token.revoked(now))?));
                revoked.push(&token.info.id);
            }
        }
        plan.context.as_object_mut().map(|context| context.insert("revoked".into(), json!(revoked)));
        Ok(plan)
    }
}

fn put<T>(token: &StoredToken, is_change: bool, event: &'static str, output: T) -> Result<Plan<T>> {
    let changes = is_change.then_some(Change::Put(FactRow::of_token(token)?)).into_iter().collect();
    Ok(Plan { changes, output, event, target: ("token", token.info.id.clone()), context: json!(token.info) })
}
