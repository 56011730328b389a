//! Signed envelopes in which one agent hands a user's task to another, across services.
//!
//! The format is that of `@absolutejs/agency`. [`Caller::sign_handoff`](crate::Caller::sign_handoff)
//! makes one under a delegation grant, and [`Caller::accept_handoff`](crate::Caller::accept_handoff)
//! verifies one, once.

mod accept;
mod claims;
mod envelope;
mod keys;
mod ring;
mod sign;
mod usage;

pub use self::claims::{Claims, VERSION};
pub use self::envelope::{Algorithm, Envelope, Signed, Signer, Verifier};
pub use self::keys::{SigningKey, VerifyingKey};
pub use self::ring::{Issuers, KeyRing};
pub use self::sign::HandoffRequest;
pub(crate) use self::sign::own_key_id;
