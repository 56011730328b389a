//! Stored tokens: keys and client secrets. Only their digests are stored, and a lookup is by digest, so it leaks nothing by timing.

use std::fmt;
use std::sync::Arc;

use sayso_policy::{Denial, ObjectRef, Slug, Subject, User};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow, Store};
use crate::{Caller, Code, Error, Millis, Result, Sayso, limits};

/// How a stored token is presented.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// As a bearer token.
    #[default]
    Bearer,
    /// By an agent, to the OAuth routes alone.
    ClientSecret,
    /// In `X-API-Key`, to check and administer in a user's name.
    OrganizationKey,
}

impl TokenKind {
    fn is_bearer(&self) -> bool {
        *self == Self::Bearer
    }
}

/// What to make a token for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TokenRequest {
    /// `agent:ID` or `user:ID`.
    pub subject: ObjectRef,
    /// By default it lasts until it is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// Narrows it. With none, it is good for all that its subject may do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Slug>,
    /// How it is to be presented.
    #[serde(default, skip_serializing_if = "TokenKind::is_bearer")]
    pub kind: TokenKind,
}

impl TokenRequest {
    /// A lasting token with all of its subject's rights.
    pub fn new(subject: Subject<'_>) -> Result<Self> {
        Ok(Self {
            subject: ObjectRef::new(subject.kind(), subject.id())?,
            expires_at: None,
            scopes: Vec::new(),
            kind: TokenKind::Bearer,
        })
    }
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenInfo {
    /// Names it in lists and revocations. It opens nothing.
    pub id: String,
    /// Whom it authenticates.
    pub subject: ObjectRef,
    /// How it is presented.
    #[serde(default, skip_serializing_if = "TokenKind::is_bearer")]
    pub kind: TokenKind,
    /// What it is narrowed to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Slug>,
    /// When it was made.
    pub created_at: Millis,
    /// When it stops working.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// When it was revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_at: Option<Millis>,
    /// When it was first the subject of a token exchange. From then on it neither approves nor administers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchanged_at: Option<Millis>,
}

/// A new token. Its secret cannot be had again.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewToken {
    /// The bearer token.
    #[serde(rename = "token")]
    pub secret: String,
    /// The rest.
    #[serde(flatten)]
    pub info: TokenInfo,
}

impl fmt::Debug for NewToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.fmt(f)
    }
}

pub(crate) type TokenDigest = [u8; 32];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredToken {
    #[serde(with = "hex")]
    pub(crate) digest: TokenDigest,
    #[serde(flatten)]
    pub(crate) info: TokenInfo,
}

impl TokenInfo {
    pub(crate) fn holder(&self) -> Subject<'_> {
        crate::oauth::member(&self.subject)
    }

    pub(crate) fn is_live(&self, now: impl FnOnce() -> Millis) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expiry| expiry > now())
    }
}

pub(crate) fn invalid() -> Error {
    Error::new(
        Code::InvalidToken,
        "the token is unknown, revoked or expired, or its subject is no longer registered",
    )
}

impl Sayso {
    /// The caller that a bearer token stands for, in the token's own organization. It is a key, or an
    /// access token that is bound to no resource.
    pub async fn authenticate(&self, secret: &str) -> Result<Caller> {
        self.recognize(secret).await?.opening(None)
    }

    /// As [`Sayso::authenticate`], for one of the server's own resources. An access token that is
    /// bound to that URL passes too.
    pub async fn authenticate_for(&self, secret: &str, resource: &str) -> Result<Caller> {
        self.recognize(secret).await?.opening(Some(resource))
    }

    /// The caller that a key stands for when it is presented as an organization key. Any key may be.
    pub async fn authenticate_key(&self, secret: &str) -> Result<Caller> {
        let caller = self.recognize(secret).await?.into_organization_key();
        let is_key =
            |caller: &Caller| caller.key().is_some_and(|key| key.info.kind != TokenKind::ClientSecret);
        caller.filter(is_key).ok_or_else(|| Error::new(Code::InvalidToken, "that token is not a key"))
    }

    /// Whose live token it is, of whatever kind and for whatever audience.
    pub(crate) async fn recognize(&self, secret: &str) -> Result<Caller> {
        let digest = Sha256::digest(secret).into();
        let find = || self.find_token(&digest).or_else(|| self.find_access(secret, &digest));
        if let Some(found) = find() {
            return found;
        }
        // Another process may have made it a moment ago. A node that follows the store would know of a
        // key, but another node signs with a new signing key as soon as it has that itself.
        if self.node.follower.is_none() || secret.contains('.') {
            self.node.look_again().await?;
        }
        self.node.check_all_fresh()?;
        find().unwrap_or_else(|| Err(invalid()))
    }

    fn find_token(&self, digest: &TokenDigest) -> Option<Result<Caller>> {
        let org = Arc::clone(self.node.token_homes.load().get(digest)?);
        let token = Arc::clone(org.current.load().tokens.get(digest)?);
        let live = token.info.is_live(|| self.node.clock.now());
        Some(live.then(|| Caller::of_token(Arc::clone(&self.node), org, token)).ok_or_else(invalid))
    }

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
    fn opening(self, resource: Option<&str>) -> Result<Self> {
        let refusal = match (self.key().map(|key| key.info.kind), self.access()) {
            (Some(TokenKind::ClientSecret), _) => {
                "a client secret is no bearer token; get one at `oauth/token`"
            }
            (Some(TokenKind::OrganizationKey), _) => "an organization key goes in `X-API-Key`",
            (_, Some(access)) if !access.opens(resource) => "the token is for another audience",
            _ => return Ok(self),
        };
        Err(Error::new(Code::InvalidToken, refusal))
    }

    /// Makes a token for a known agent or user. For admins.
    pub async fn create_token(&self, request: TokenRequest) -> Result<NewToken> {
        let (_, made) = self.change(Mint::new(request, None, self.now())?).await?;
        made.ok_or_else(invalid)
    }

    /// The organization's tokens, dead ones too, oldest first. For admins.
    pub fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let state = self.org.state();
        self.admit(&state, Scope::Admin)?;
        let mut tokens: Vec<_> = state.tokens.values().map(|token| token.info.clone()).collect();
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

pub(crate) fn random<const BYTES: usize>(prefix: &str) -> Result<String> {
    Ok(format!("{prefix}_{}", hex::encode(random_bytes::<BYTES>()?)))
}

pub(crate) fn random_bytes<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::unavailable("the system gave no randomness", error.to_string()))?;
    Ok(bytes)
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
        let found = state.tokens.values().find(|token| token.info.id == self.0);
        // The text is not repeated, in case it is a secret given by mistake.
        let found = found
            .ok_or_else(|| Error::new(Code::NotFound, "no token has that id; an id starts with `tok_`"))?;
        let mut token = StoredToken::clone(found);
        token.info.revoked_at.get_or_insert_with(|| caller.now());
        put(&token, found.info.revoked_at.is_none(), "token.revoked", token.info.clone())
    }
}

/// As [`Revoke`], for a caller who has shown the token itself.
pub(crate) struct RevokeOwn(pub(crate) String);

impl Planner for RevokeOwn {
    type Output = TokenInfo;
    const SCOPE: Scope = Scope::Evaluate;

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
        state
            .snapshot
            .agent(&self.agent)
            .ok_or_else(|| Error::new(Code::NotFound, "no agent has that id"))?;
        let (target, context) = (("agent", self.agent.clone()), json!({"kind": self.kind}));
        let mut plan = match &self.new {
            Some(mint) => mint.plan(caller, state).await?,
            None => Plan { changes: Vec::new(), output: None, event: "token.revoked", target, context },
        };
        let (now, mut revoked) = (caller.now(), Vec::new());
        for token in state.tokens.values().filter(|token| token.info.holder() == Subject::Agent(&self.agent))
        {
            if token.info.kind == self.kind && token.info.is_live(|| now) {
                let mut token = StoredToken::clone(token);
                token.info.revoked_at = Some(now);
                plan.changes.push(Change::Put(FactRow::of_token(&token)?));
                revoked.push(token.info.id);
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
