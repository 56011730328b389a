//! Audit entries as a store keeps them: in blocks, each chained to the one before.
//!
//! A block's body is the time of its newest entry (8 bytes, big-endian), then each entry's *mark*
//! (the XXH64 of its line), then the lines as one LZ4 block with its size in front. The chain proves
//! that a block is as it was written. The marks only tell which entry is not, and anyone can make one.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::Lines;
use crate::Millis;
use crate::store::StoreError;

pub(super) const MARK: usize = 8;
/// LZ4 shrinks nothing by more than this, so a larger size is damage, and is not allocated.
const MOST_SHRINK: usize = 256;

/// A link of an organization's chain. Before its first block it is empty.
pub type Link = Vec<u8>;

/// Entries that were committed together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Block {
    /// The id of its last entry.
    pub last: i64,
    /// How many entries it has.
    pub count: i64,
    /// What [`Lines::pack`] gave.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub body: Vec<u8>,
    /// The `link` of the block before.
    #[serde(with = "hex")]
    pub previous: Link,
    /// What [`Block::expected_link`] gave when it was written.
    #[serde(with = "hex")]
    pub link: Link,
}

impl Lines {
    /// The body of a [`Block`] with these entries.
    pub fn pack(&self) -> Vec<u8> {
        let mut body = self.newest.to_be_bytes().to_vec();
        super::line::split(&self.text).for_each(|line| body.extend(mark(line)));
        body.extend(lz4_flex::block::compress_prepend_size(&self.text));
        body
    }
}

pub(super) fn mark(line: &[u8]) -> [u8; MARK] {
    twox_hash::XxHash64::oneshot(0, line).to_be_bytes()
}

impl Block {
    /// The block that follows the entry `after` and the link `previous`.
    pub fn new(after: i64, previous: Link, lines: &Lines) -> Self {
        let block = Self {
            last: after + lines.count(),
            count: lines.count(),
            body: lines.pack(),
            previous,
            link: Link::new(),
        };
        Self { link: block.expected_link(), ..block }
    }

    /// The SHA-256 of `previous`, of `last` and `count` as 8 bytes each, big-endian, and of the body.
    pub fn expected_link(&self) -> Link {
        let parts: [&[u8]; 4] =
            [&self.previous, &self.last.to_be_bytes(), &self.count.to_be_bytes(), &self.body];
        parts.into_iter().fold(Sha256::new(), Digest::chain_update).finalize().to_vec()
    }

    pub(crate) fn first(&self) -> i64 {
        self.last.saturating_sub(self.count).saturating_add(1)
    }

    /// The time of its newest entry, the marks, and the packed lines.
    pub(crate) fn parts(&self) -> Option<(Millis, &[u8], &[u8])> {
        let (newest, rest) = self.body.split_first_chunk()?;
        let (marks, packed) = rest.split_at_checked(usize::try_from(self.count).ok()?.checked_mul(MARK)?)?;
        Some((Millis::from_be_bytes(*newest), marks, packed))
    }

    /// Its lines, each with its line end.
    pub(crate) fn text(&self) -> Result<Vec<u8>, StoreError> {
        let plausible = |packed: &&[u8]| {
            packed.first_chunk().is_some_and(|size| {
                u32::from_le_bytes(*size) as usize <= packed.len().saturating_mul(MOST_SHRINK)
            })
        };
        let packed = self
            .parts()
            .map(|(.., packed)| packed)
            .filter(plausible)
            .ok_or_else(|| self.damaged("the size is wrong"))?;
        lz4_flex::block::decompress_size_prepended(packed).map_err(|error| self.damaged(error))
    }

    fn damaged(&self, cause: impl fmt::Display) -> StoreError {
        StoreError::Failed(format!("{self:?} are damaged: {cause}"))
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "audit entries {} to {}", self.first(), self.last)
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
