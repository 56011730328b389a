//! Secrets and ids, from the system's randomness.

use crate::{Error, Result};

pub(crate) fn random<const BYTES: usize>(prefix: &str) -> Result<String> {
    Ok(format!("{prefix}_{}", hex::encode(random_bytes::<BYTES>()?)))
}

pub(crate) fn random_bytes<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::unavailable("the system gave no randomness", error.to_string()))?;
    Ok(bytes)
}
