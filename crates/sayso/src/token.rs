//! Tokens. Only their digests are stored, and a lookup is by digest, so it leaks nothing by timing.

use std::fmt;
use std::sync::Arc;

use sayso_policy::{Denial, ObjectRef, Slug, Subject, User};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::caller::Scope;
use crate::change::{Plan, Planner};
use crate::state::State;
use crate::store::{Change, FactRow, Store};
use crate::{Caller, Code, Error, Millis, Result, Sayso, limits};

/// What to make a token for.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
}

impl TokenRequest {
    /// A lasting token with all of its subject's rights.
    pub fn new(subject: Subject<'_>) -> Result<Self> {
        Ok(Self {
            subject: ObjectRef::new(subject.kind(), subject.id())?,
            expires_at: None,
            scopes: Vec::new(),
        })
    }
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenInfo {
    /// Names it in lists and revocations. It opens nothing.
    pub id: String,
    /// Whom it authenticates.
    pub subject: ObjectRef,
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
}

/// A new token. Its secret cannot be had again.
#[derive(Clone, Serialize, Deserialize)]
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
        match self.subject.kind() {
            Subject::USER => Subject::User(self.subject.id()),
            _ => Subject::Agent(self.subject.id()),
        }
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
    /// The caller that a token stands for, in the token's own organization.
    pub async fn authenticate(&self, secret: &str) -> Result<Caller> {
        let digest = Sha256::digest(secret).into();
        if let Some(found) = self.find_token(&digest) {
            return found;
        }
        // Another process may have made it a moment ago. A node that follows the store would know.
        match self.node.follower {
            Some(_) => self.node.check_all_fresh()?,
            None => self.node.refresh().await?,
        }
        self.find_token(&digest).unwrap_or_else(|| Err(invalid()))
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
}

struct Mint {
    token: NewToken,
    only_first: bool,
}

impl Mint {
    fn new(
        TokenRequest { subject, expires_at, scopes }: TokenRequest,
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
        let prefix = if holder.kind() == Subject::AGENT { "agk" } else { "usk" };
        let secret = secret.map_or_else(|| random::<32>(prefix), |secret| Ok(secret.into()))?;
        let (id, subject) = (random::<8>("tok")?, ObjectRef::new(holder.kind(), holder.id())?);
        let info = TokenInfo { id, subject, scopes, created_at: now, expires_at, revoked_at: None };
        Ok(Self { token: NewToken { secret, info }, only_first: false })
    }
}

fn random<const BYTES: usize>(prefix: &str) -> Result<String> {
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
        if state.snapshot.standing(info.holder()) == Err(Denial::UnknownSubject) {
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

fn put<T>(token: &StoredToken, is_change: bool, event: &'static str, output: T) -> Result<Plan<T>> {
    let changes = is_change.then_some(Change::Put(FactRow::of_token(token)?)).into_iter().collect();
    Ok(Plan { changes, output, event, target: ("token", token.info.id.clone()), context: json!(token.info) })
}
