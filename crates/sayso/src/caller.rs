//! Who is calling, and what that lets them do.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use sayso_policy::{Connection, Denial, Organization, Subject};
use serde::{Deserialize, Serialize};

use crate::node::Node;
use crate::oauth::{Access, DelegatedToken};
use crate::session::Session;
use crate::state::{Org, State};
use crate::token::StoredToken;
use crate::{Code, Error, Millis, Result, Sayso, limits};

/// An agent or a user of one organization. Its methods are all that can be done with sayso.
///
/// Each method checks the caller's standing again, so a caller outlives no revocation.
#[derive(Clone)]
pub struct Caller {
    pub(crate) node: Arc<Node>,
    pub(crate) org: Arc<Org>,
    identity: Identity,
    pub(crate) peer: Option<Box<Peer>>,
}

#[derive(Clone)]
enum Identity {
    /// The host says so.
    Agent(Arc<str>),
    User(Arc<str>),
    Token(Arc<StoredToken>),
    /// Signed in to the console.
    Session(Arc<Session>),
    /// A key that was presented as the organization's.
    OrganizationKey(Arc<StoredToken>),
    Access(Arc<Access>),
}

/// The kind of credential that a caller came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    /// An agent's key or access token, or a delegated token, which counts as its present actor's.
    Agent,
    /// A user's key or access token.
    User,
    /// A key that checks and administers in its owner's name, and takes no part in actions.
    OrganizationKey,
}

/// A class of operations. A token with scopes is limited to those that they cover.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Evaluate,
    /// Searching about others.
    Check,
    Request,
    Execute,
    Approve,
    /// Deciding JIT requests.
    Review,
    Delegate,
    Read,
    Admin,
}

/// What a server saw of the request that created an action. Every later decision reads the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Peer {
    ip: IpAddr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    user_agent: Option<String>,
    method: String,
    path: String,
}

impl Peer {
    pub(crate) fn connection(&self) -> Connection<'_> {
        Connection {
            ip: self.ip,
            user_agent: self.user_agent.as_deref(),
            method: &self.method,
            path: &self.path,
        }
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Caller({} of {})", self.subject(), self.organization().slug)
    }
}

impl Caller {
    pub(crate) fn vouched(sayso: &Sayso, subject: Subject<'_>) -> Self {
        let identity = match subject {
            Subject::Agent(id) => Identity::Agent(id.into()),
            Subject::User(id) => Identity::User(id.into()),
        };
        Self { node: Arc::clone(&sayso.node), org: Arc::clone(&sayso.org), identity, peer: None }
    }

    pub(crate) fn of_token(node: Arc<Node>, org: Arc<Org>, token: Arc<StoredToken>) -> Self {
        Self { node, org, identity: Identity::Token(token), peer: None }
    }

    pub(crate) fn of_session(node: Arc<Node>, org: Arc<Org>, session: Arc<Session>) -> Self {
        Self { node, org, identity: Identity::Session(session), peer: None }
    }

    pub(crate) fn session(&self) -> Option<&Arc<Session>> {
        if let Identity::Session(session) = &self.identity { Some(session) } else { None }
    }

    pub(crate) fn stored_token(&self) -> Option<&StoredToken> {
        if let Identity::Token(token) = &self.identity { Some(token) } else { None }
    }

    pub(crate) fn of_access(node: Arc<Node>, org: Arc<Org>, access: Arc<Access>) -> Self {
        Self { node, org, identity: Identity::Access(access), peer: None }
    }

    /// `None` unless it came with a key.
    pub(crate) fn into_organization_key(self) -> Option<Self> {
        Some(Self { identity: Identity::OrganizationKey(Arc::clone(self.key()?)), ..self })
    }

    /// The stored token that it came with.
    pub(crate) fn key(&self) -> Option<&Arc<StoredToken>> {
        match &self.identity {
            Identity::Token(token) | Identity::OrganizationKey(token) => Some(token),
            _ => None,
        }
    }

    pub(crate) fn access(&self) -> Option<&Access> {
        if let Identity::Access(access) = &self.identity { Some(access) } else { None }
    }

    /// The token that it came with, if that carries another's authority.
    pub fn delegated_token(&self) -> Option<&Arc<DelegatedToken>> {
        self.access()?.delegated.as_ref().map(|(token, _)| token)
    }

    /// Whose authority it acts on, and then each agent that this was passed to. That is just itself,
    /// unless it came with a delegated token.
    pub fn chain(&self) -> Vec<Subject<'_>> {
        let delegated = self.access().and_then(|access| access.delegated.as_ref());
        delegated.map_or_else(|| vec![self.subject()], |(_, chain)| chain.members())
    }

    /// The kind of credential that it came with.
    pub fn credential(&self) -> Credential {
        match (&self.identity, self.subject()) {
            (Identity::OrganizationKey(_), _) => Credential::OrganizationKey,
            (_, Subject::Agent(_)) => Credential::Agent,
            (_, Subject::User(_)) => Credential::User,
        }
    }

    /// Who it is. For a delegated token, that is the present actor.
    pub fn subject(&self) -> Subject<'_> {
        match &self.identity {
            Identity::Agent(id) => Subject::Agent(id),
            Identity::User(id) => Subject::User(id),
            Identity::Session(session) => Subject::User(&session.user),
            Identity::Token(token) | Identity::OrganizationKey(token) => token.info.holder(),
            Identity::Access(access) => access.holder(),
        }
    }

    /// The organization that it belongs to.
    pub fn organization(&self) -> Organization {
        self.org.current.load().snapshot.organization().clone()
    }

    /// The same caller, seen over this connection. Policies on its actions read it in `context`.
    #[must_use]
    pub fn over(self, Connection { ip, user_agent, method, path }: Connection<'_>) -> Self {
        let peer =
            Peer { ip, user_agent: user_agent.map(Into::into), method: method.into(), path: path.into() };
        Self { peer: Some(Box::new(peer)), ..self }
    }

    /// Fails if the caller is suspended, or its token no longer works.
    pub fn require_standing(&self) -> Result<()> {
        self.admit(&self.org.current.load(), Scope::Evaluate)
    }

    /// Fails unless the caller administers its organization. A door asks before it reads a large body.
    pub fn require_admin(&self) -> Result<()> {
        self.admit(&self.org.current.load(), Scope::Admin)
    }

    pub(crate) fn now(&self) -> Millis {
        self.node.clock.now()
    }

    /// Checks that, in this state, the caller may do things of this class at all.
    ///
    /// An agent whose scopes name single things passes for requests, executions and reads. Each thing
    /// must then be put to [`Caller::has_scope`].
    pub(crate) fn admit(&self, state: &State, scope: Scope) -> Result<()> {
        // Its denies would go unrecorded, and another instance may by now have changed the rules.
        if self.node.audit.is_closed() {
            return Err(Error::new(Code::Unavailable, "sayso has been closed"));
        }
        self.node.check_fresh(state)?;
        self.node.clock.check()?;
        let subject = self.subject();
        let standing = state.snapshot.standing(subject);
        match &self.identity {
            Identity::OrganizationKey(_)
                if matches!(
                    scope,
                    Scope::Request | Scope::Execute | Scope::Read | Scope::Approve | Scope::Review
                ) =>
            {
                return Err(Error::new(
                    Code::InvalidToken,
                    "an organization key takes no part in actions or approvals",
                ));
            }
            Identity::Access(access) => {
                if !access.is_live(state, self.now()) || standing == Err(Denial::UnknownSubject) {
                    return Err(crate::token::invalid());
                }
                access.delegated.iter().try_for_each(|(_, chain)| state.check_live(chain, self.now()))?;
            }
            Identity::Token(token) | Identity::OrganizationKey(token) => {
                let live =
                    state.tokens.get(&token.digest).is_some_and(|token| token.info.is_live(|| self.now()));
                if !live || standing == Err(Denial::UnknownSubject) {
                    return Err(crate::token::invalid());
                }
            }
            Identity::Session(session) => session.check(state, self.now())?,
            Identity::Agent(id) | Identity::User(id) => {
                if id.is_empty() || id.len() > limits::ID_BYTES || id.contains(char::is_control) {
                    return Err(Error::invalid(
                        "the caller's id is empty, too long or holds a control character",
                    ));
                }
            }
        }
        match (standing, subject, scope) {
            // Its actions are denied by the decision, and it can still report on one that has run.
            (
                Err(Denial::Suspended | Denial::Killed),
                Subject::Agent(_),
                Scope::Request | Scope::Execute | Scope::Read,
            ) => {}
            (Err(Denial::Killed), ..) => {
                return Err(Error::new(Code::AgentDisabled, format!("`{subject}` has been killed")));
            }
            (Err(Denial::Suspended), Subject::Agent(_), _) => {
                return Err(Error::new(Code::AgentDisabled, format!("`{subject}` is suspended")));
            }
            (Err(Denial::Suspended), Subject::User(_), _) => {
                return Err(forbidden(format!("`{subject}` is suspended")));
            }
            _ => {}
        }
        let entitled = match scope {
            Scope::Admin => self.is_admin_user(state),
            Scope::Check => self.holds(state, "authz.check"),
            _ => true,
        };
        match scope.names().first() {
            Some(_) if !entitled && scope == Scope::Admin => {
                Err(forbidden(format!("this needs an admin, and `{subject}` is not one")))
            }
            Some(name) if !entitled => {
                Err(forbidden(format!("this needs the permission `{name}`, which `{subject}` lacks")))
            }
            Some(name) if !self.has_class(scope) && !self.enters_by_name(scope) => Err(self.lacks(name)),
            _ => Ok(()),
        }
    }

    /// Whether it came with a token, and was not just named by the host.
    pub(crate) fn has_token(&self) -> bool {
        !matches!(self.identity, Identity::Agent(_) | Identity::User(_))
    }

    pub(crate) fn is_admin_user(&self, state: &State) -> bool {
        matches!(self.subject(), Subject::User(id) if state.snapshot.is_admin(id))
    }

    /// Whether an admitted caller may see what is for admins only, such as the names of policies.
    pub(crate) fn is_admin(&self, state: &State) -> bool {
        self.is_admin_user(state) && self.has_class(Scope::Admin)
    }
}

pub(crate) fn forbidden(message: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(Code::Forbidden, message)
}
