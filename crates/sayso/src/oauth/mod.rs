//! OAuth: short-lived access tokens, signed with the organization's ES256 key.
//!
//! Issuing one stores nothing but its audit entry. A token instead names all that it rests on: the
//! secret or tokens that it came from, and each agent and user in it. Ending any of those is a fact,
//! and every use of the token looks for such facts. So a signature is checked once, and a revocation
//! is still ordered against every step like any other change.

mod bearer;
mod claims;
mod draft;
mod exchange;
mod issue;
mod jws;
#[cfg(feature = "remote")]
mod outside;
mod revocation;
mod status;
mod userinfo;
#[cfg(feature = "remote")]
mod workload;

use std::sync::OnceLock;

pub(crate) use self::bearer::Access;
pub use self::claims::{Act, Audience, Claims, DelegatedToken, Provenance};
pub(crate) use self::claims::{Needs, member};
pub use self::draft::Wanted;
pub use self::exchange::Exchange;
pub use self::issue::{AccessToken, Client};
pub(crate) use self::jws::choose_cryptography;
#[cfg(feature = "remote")]
pub use self::outside::OutsideIssuer;
pub(crate) use self::revocation::{Credentials, Revocation};
pub use self::userinfo::UserInfo;
use crate::node::Node;
use crate::{Caller, Sayso};

/// What one node keeps for itself.
#[derive(Default)]
pub(crate) struct Local {
    public_url: OnceLock<String>,
    #[cfg(feature = "remote")]
    issuers: workload::Issuers,
    pub(crate) verified: bearer::Verified,
}

impl Sayso {
    /// Says at which URL clients reach it, which tokens then name in `iss`. Only the first call
    /// counts. Until then it is the builder's `audience`.
    pub fn serve_at(&self, public_url: &str) {
        _ = self.node.oauth.public_url.set(public_url.into());
    }

    /// The `iss` of this organization's tokens.
    pub fn issuer(&self) -> String {
        self.node.issuer(&self.organization().slug)
    }
}

impl Caller {
    /// The `iss` of its organization's tokens.
    pub fn issuer(&self) -> String {
        self.node.issuer(&self.organization().slug)
    }

    pub(crate) fn home(&self) -> Sayso {
        Sayso { node: self.node.clone(), org: self.org.clone() }
    }
}

impl Node {
    fn issuer(&self, slug: &str) -> String {
        format!("{}/orgs/{slug}/api/v1", self.oauth.public_url.get().unwrap_or(&self.audience))
    }
}
