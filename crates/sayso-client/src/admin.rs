//! Tuples, the policy file, tokens and organizations.

use reqwest::Method;
use sayso::file::PackedDocument;
use sayso::policy::Document;
use sayso::store::Revision;
use sayso::{
    Applied, KeyInfo, Listing, NewToken, OrganizationInfo, Rotation, TokenInfo, TokenRequest, TupleChanges,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Client, Result};

/// Whom a token stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// `agent:ID` or `user:ID`.
    pub subject: String,
    /// The organization.
    pub org: String,
}

impl Client {
    /// Whom the token stands for.
    pub async fn whoami(&self) -> Result<Identity> {
        self.get(&["whoami"], &()).await
    }

    /// See [`sayso::Caller::change_tuples`].
    pub async fn change_tuples(&self, changes: &TupleChanges) -> Result<Revision> {
        #[derive(Deserialize)]
        struct Changed {
            revision: Revision,
        }
        self.post(&["tuples"], changes).await.map(|Changed { revision }| revision)
    }

    /// See [`sayso::Caller::apply`].
    pub async fn apply(&self, document: &PackedDocument) -> Result<Applied> {
        self.put_policy(document, false).await
    }

    /// See [`sayso::Caller::preview`].
    pub async fn preview(&self, document: &PackedDocument) -> Result<Applied> {
        self.put_policy(document, true).await
    }

    async fn put_policy(&self, policy: &PackedDocument, dry_run: bool) -> Result<Applied> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Apply<'a> {
            policy: &'a PackedDocument,
            dry_run: bool,
        }
        self.send(self.own(Method::PUT, &["policy"]).json(&Apply { policy, dry_run })).await
    }

    /// See [`sayso::Caller::export`].
    pub async fn export(&self) -> Result<Document> {
        self.get(&["policy"], &()).await
    }

    /// See [`sayso::Caller::create_token`].
    pub async fn create_token(&self, request: &TokenRequest) -> Result<NewToken> {
        self.post(&["tokens"], request).await
    }

    /// See [`sayso::Caller::tokens`].
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.get(&["tokens"], &()).await.map(|Listing { data, .. }| data)
    }

    /// See [`sayso::Caller::revoke_token`].
    pub async fn revoke_token(&self, id: &str) -> Result<TokenInfo> {
        self.send(self.own(Method::DELETE, &["tokens", id])).await
    }

    /// See [`sayso::Caller::signing_keys`].
    pub async fn signing_keys(&self) -> Result<Vec<KeyInfo>> {
        self.get(&["keys"], &()).await.map(|Listing { data, .. }| data)
    }

    /// See [`sayso::Caller::rotate_signing_key`].
    pub async fn rotate_signing_key(&self, rotation: Rotation) -> Result<KeyInfo> {
        self.post(&["keys", "rotate"], &rotation).await
    }

    /// See [`sayso::Caller::create_organization`].
    pub async fn create_organization(&self, slug: &str) -> Result<NewToken> {
        self.post(&["orgs"], &json!({"slug": slug})).await
    }

    /// See [`sayso::Caller::organizations`].
    pub async fn organizations(&self) -> Result<Vec<OrganizationInfo>> {
        self.get(&["orgs"], &()).await.map(|Listing { data, .. }| data)
    }
}
