//! Signing people in to the console: one-time links, and the sessions that they and company logins open.
//!
//! Both are facts, so every node knows them and a link is used once. They are kept apart from
//! tokens, so neither is a bearer token and no token is a session.

mod index;
mod login;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sayso_policy::{Denial, Slug, Subject};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

pub(crate) use self::index::Sessions;
pub use self::login::Login;
use crate::caller::{Scope, forbidden};
use crate::change::{Plan, Planner};
use crate::random::random_bytes;
use crate::state::State;
use crate::state::rows::encode;
use crate::store::{Change, FactRow, StoreError};
use crate::token::TokenDigest;
use crate::{Caller, Code, Error, Millis, Result, Sayso, clock, limits};

/// A session, or a link that opens one. This is a storage format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Session {
    #[serde(with = "hex")]
    pub(crate) digest: TokenDigest,
    pub(crate) user: String,
    is_link: bool,
    expires_at: Millis,
    /// Those of the token that made the link.
    pub(crate) scopes: Vec<Slug>,
    /// That token, which it does not outlive.
    token: Option<Maker>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Maker(#[serde(with = "hex")] TokenDigest);

/// A new link or session. Its secret cannot be had again.
#[derive(Clone)]
pub struct Admission {
    /// For the link's URL, or for the session's cookie.
    pub secret: String,
    /// Whom it signs in.
    pub user: String,
    /// When it stops working.
    pub expires_at: Millis,
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Admission({})", self.user)
    }
}

fn ended() -> Error {
    Error::new(Code::InvalidToken, "the link or session is unknown, used or expired")
}

impl Session {
    pub(crate) fn check(&self, state: &State, now: Millis) -> Result<()> {
        // A key that has been through an exchange may be in an agent's hands.
        let maker_lives = |Maker(digest)| {
            let maker = state.tokens.get(&digest).map(|token| &token.info);
            let may_make = |holder: Subject<'_>| {
                holder.id() == self.user
                    || state.snapshot.is_admin(holder.id()) && state.snapshot.standing(holder).is_ok()
            };
            maker.is_some_and(|maker| {
                maker.is_live(|| now) && maker.exchanged_at.is_none() && may_make(maker.holder())
            })
        };
        let live = state.sessions.get(&self.digest).is_some()
            && self.expires_at > now
            && self.token.is_none_or(maker_lives)
            && state.snapshot.standing(Subject::User(&self.user)).is_ok();
        live.then_some(()).ok_or_else(ended)
    }

    pub(crate) fn row(&self) -> Result<FactRow, StoreError> {
        Ok(FactRow {
            key: format!("session {}", hex::encode(self.digest)),
            body: encode(self)?.into(),
            from_file: false,
        })
    }

    /// Names it in the audit log, and opens nothing.
    fn target(&self) -> (&'static str, String) {
        ("session", hex::encode(self.digest.first_chunk::<8>().unwrap_or(&[0; 8])))
    }

    fn of_user(user: &str) -> Self {
        Self {
            digest: [0; 32],
            user: user.into(),
            is_link: false,
            expires_at: 0,
            scopes: Vec::new(),
            token: None,
        }
    }

    /// Gives it a secret and stores it, and clears away those that are dead or one too many.
    fn open(self, caller: &Caller, state: &State, lifetime: Duration) -> Result<Plan<Admission>> {
        let (now, subject) = (caller.now(), Subject::User(&self.user));
        match state.snapshot.standing(subject) {
            Ok(()) => {}
            Err(Denial::UnknownSubject) => {
                let message = format!("`{subject}` is not known; add it under `users` in the policy file");
                return Err(Error::new(Code::NotFound, message));
            }
            Err(_) => return Err(forbidden(format!("`{subject}` is suspended"))),
        }
        let secret = format!("{}.{}", caller.org.number, hex::encode(random_bytes::<32>()?));
        let new =
            Self { digest: Sha256::digest(&secret).into(), expires_at: clock::after(now, lifetime), ..self };
        let own = state.sessions.of(&new.user).filter(|old| old.expires_at > now);
        let (mut kept, mut gone): (Vec<_>, Vec<_>) = own.partition(|old| old.check(state, now).is_ok());
        gone.extend(state.sessions.expired(now));
        kept.retain(|old| old.is_link == new.is_link);
        kept.sort_by_key(|old| old.expires_at);
        gone.extend(kept.into_iter().rev().skip(limits::SESSIONS - 1));
        let changes =
            gone.into_iter().map(|old| old.row().map(Change::Remove)).chain([new.row().map(Change::Put)]);
        Ok(Plan {
            changes: changes.collect::<Result<_, _>>()?,
            event: if new.is_link { "console.link_issued" } else { "console.signed_in" },
            target: new.target(),
            context: json!({"userId": new.user, "expiresAt": new.expires_at}),
            output: Admission { secret, user: new.user, expires_at: new.expires_at },
        })
    }
}

impl Sayso {
    /// The person whom a session's secret stands for.
    pub fn resume(&self, secret: &str) -> Result<Caller> {
        self.admitted(secret, false)
    }

    /// Whom a link would sign in. The link is not used up.
    pub fn link_user(&self, secret: &str) -> Result<String> {
        Ok(self.admitted(secret, true)?.subject().id().into())
    }

    /// Uses up a link, and opens a session. Of racing callers one succeeds.
    pub async fn use_link(&self, secret: &str) -> Result<Admission> {
        Ok(self.admitted(secret, true)?.change(UseLink).await?.1)
    }

    fn admitted(&self, secret: &str, is_link: bool) -> Result<Caller> {
        let number = secret.split_once('.').and_then(|(number, _)| number.parse::<i64>().ok());
        let org = number.and_then(|number| self.node.orgs.load().get(&number).cloned()).ok_or_else(ended)?;
        let state = org.state();
        self.node.check_fresh(&state)?;
        let session = state.sessions.get(&TokenDigest::from(Sha256::digest(secret)));
        let session = session.filter(|session| session.is_link == is_link).ok_or_else(ended)?;
        let caller = Caller::of_session(Arc::clone(&self.node), org, Arc::clone(session));
        caller.require_standing().map(|()| caller)
    }
}

impl Caller {
    /// Makes a one-time link to the console for the calling user, or as an admin for another.
    ///
    /// The session has no more rights than the caller's token, and ends when that does.
    pub async fn console_link(&self, user: Option<&str>) -> Result<Admission> {
        Ok(self.change(MakeLink(user.map(Into::into))).await?.1)
    }

    /// Ends the session that the caller came with, on every node.
    pub async fn sign_out(&self) -> Result<()> {
        self.change(SignOut).await.map(drop)
    }
}

struct MakeLink(Option<String>);

impl Planner for MakeLink {
    type Output = Admission;
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Admission>> {
        let Subject::User(own) = caller.subject() else {
            return Err(forbidden("the console is for people, and an agent's token does not open it"));
        };
        let token = caller.stored_token().filter(|_| !caller.is_lent());
        if caller.has_token() && token.is_none() {
            return Err(forbidden("a link to the console takes a user's key, from `sayso token create`"));
        }
        let user = self.0.as_deref().unwrap_or(own);
        let scopes = match user == own {
            true => token.map(|token| token.info.scopes.clone()).unwrap_or_default(),
            false => caller.admit(state, Scope::Admin).map(|()| Vec::new())?,
        };
        let link = Session {
            is_link: true,
            scopes,
            token: token.map(|token| Maker(token.digest)),
            ..Session::of_user(user)
        };
        link.open(caller, state, limits::LINK)
    }
}

struct UseLink;

impl Planner for UseLink {
    type Output = Admission;
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, state: &State) -> Result<Plan<Admission>> {
        let link = caller.session().ok_or_else(ended)?;
        let mut plan =
            Session { is_link: false, ..Session::clone(link) }.open(caller, state, limits::SESSION)?;
        // It may have run out since it was admitted, and be among those cleared away.
        let used = Change::Remove(link.row()?);
        plan.changes.retain(|change| *change != used);
        plan.changes.push(used);
        Ok(plan)
    }
}

struct SignOut;

impl Planner for SignOut {
    type Output = ();
    const SCOPE: Scope = Scope::Evaluate;

    async fn plan(&self, caller: &Caller, _: &State) -> Result<Plan<()>> {
        let session = caller.session().ok_or_else(ended)?;
        let (changes, target) = (vec![Change::Remove(session.row()?)], session.target());
        Ok(Plan { changes, output: (), event: "console.signed_out", target, context: json!({}) })
    }
}
