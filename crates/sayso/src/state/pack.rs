//! What the policy file owns is stored in *packs*, a few hundred facts to a row.
//!
//! A pack holds facts of one kind in the order of their keys, and its own key is `pack ` and the last
//! of them. Where a pack ends depends on the keys near that place, so an edit of the file changes
//! only the packs around it. INVARIANT: a fact is in one pack or in a row of its own, never in both.
//!
//! This is a storage format. Each fact is three numbers and two texts: how many bytes its key shares
//! with the key before, how many more it has, how many its body has, those of the key, and the body.
//! A number is written five bits to a character, lowest first: `0` plus the bits, plus 32 if more follow.

use std::collections::HashMap;
use std::sync::Arc;

use crate::store::{Change, FactRow, StoreError};

pub(crate) const PACK: &str = "pack ";
/// One key in two to this power ends its pack.
const SIZE_BITS: u32 = 8;
/// So does the fact that takes it to this size.
const FULL_BYTES: usize = 64 << 10;

impl FactRow {
    /// Of a pack, the key of its last fact.
    pub(crate) fn last_packed(&self) -> Option<&str> {
        self.key.strip_prefix(PACK)
    }
}

/// The first word of a key.
pub(crate) fn kind_of(key: &str) -> &str {
    key.split_once(' ').map_or(key, |(kind, _)| kind)
}

/// Makes packs of facts that come in the order of their keys.
#[derive(Default)]
pub(super) struct Packer {
    packs: Vec<FactRow>,
    text: String,
    last_key: String,
    last_body: String,
    /// Keys that came twice, with different bodies.
    pub(super) conflicts: Vec<String>,
}

impl Packer {
    pub(super) fn push(&mut self, key: &str, body: &str) {
        if key == self.last_key {
            return self.conflicts.extend((body != self.last_body).then(|| key.into()));
        }
        let same = key.bytes().zip(self.last_key.bytes()).take_while(|(new, old)| new == old).count();
        if same <= kind_of(key).len() {
            self.end_pack();
        }
        let shared = if self.text.is_empty() { 0 } else { key.floor_char_boundary(same) };
        let rest = key.split_at(shared).1;
        for mut number in [shared, rest.len(), body.len()] {
            while number >= 32 {
                self.text.push(char::from(b'0' + 32 + (number % 32) as u8));
                number /= 32;
            }
            self.text.push(char::from(b'0' + number as u8));
        }
        self.text.extend([rest, body]);
        key.clone_into(&mut self.last_key);
        body.clone_into(&mut self.last_body);
        if self.text.len() >= FULL_BYTES || ends_pack(key) {
            self.end_pack();
        }
    }

    fn end_pack(&mut self) {
        if !self.text.is_empty() {
            let (key, body) = ([PACK, &self.last_key].concat(), self.text.as_str().into());
            self.packs.push(FactRow { key, body, from_file: true });
            self.text.clear();
        }
    }

    pub(super) fn take(&mut self) -> Vec<FactRow> {
        self.end_pack();
        self.last_key.clear();
        std::mem::take(&mut self.packs)
    }
}

/// By a hash that is the same in every release and on every machine.
fn ends_pack(key: &str) -> bool {
    let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, rest) = key.as_bytes().as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    mix(words.chain(rest.iter().map(|&byte| byte.into())).fold(0, mix), 0).leading_zeros() >= SIZE_BITS
}

/// Stands at one fact of some packs after another.
pub(crate) struct Unpacker {
    later: std::vec::IntoIter<Arc<str>>,
    pack: Arc<str>,
    at: usize,
    /// `None` past the last.
    fact: Option<FactRow>,
}

impl Unpacker {
    pub(crate) fn new<'a>(packs: impl IntoIterator<Item = &'a FactRow>) -> Result<Self, StoreError> {
        let later = Vec::from_iter(packs.into_iter().map(|pack| Arc::clone(&pack.body))).into_iter();
        let fact = Some(FactRow { key: String::new(), body: Arc::default(), from_file: true });
        let mut unpacker = Self { later, pack: Arc::default(), at: 0, fact };
        unpacker.advance().map(|()| unpacker)
    }

    pub(crate) fn fact(&self) -> Option<&FactRow> {
        self.fact.as_ref()
    }

    pub(crate) fn advance(&mut self) -> Result<(), StoreError> {
        if self.at == self.pack.len() {
            match self.later.next() {
                Some(next) => (self.pack, self.at) = (next, 0),
                None => self.fact = None,
            }
        }
        let Some(fact) = &mut self.fact else { return Ok(()) };
        let rest = self.pack.get(self.at..).and_then(|text| read_into(fact, text));
        let damaged = || StoreError::Failed(format!("the facts stored after `{}` cannot be read", fact.key));
        self.at = self.pack.len() - rest.ok_or_else(damaged)?.len();
        Ok(())
    }

    /// Goes on to this key, and gives its fact if there is one.
    pub(crate) fn find(&mut self, key: &str) -> Result<Option<&FactRow>, StoreError> {
        while self.fact().is_some_and(|fact| *fact.key < *key) {
            self.advance()?;
        }
        Ok(self.fact().filter(|fact| fact.key == key))
    }

    pub(crate) fn each<E: From<StoreError>>(
        mut self,
        mut visit: impl FnMut(&FactRow) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(fact) = self.fact() {
            visit(fact)?;
            self.advance()?;
        }
        Ok(())
    }
}

/// Makes `fact` the one that follows it, and gives what is left of the text.
fn read_into<'a>(fact: &mut FactRow, text: &'a str) -> Option<&'a str> {
    let mut bytes = text.bytes();
    let mut number = || {
        let mut number = 0;
        for shift in (0..u32::BITS).step_by(5) {
            let digit = usize::from(bytes.next()?.checked_sub(b'0')?);
            number |= (digit % 32) << shift;
            if digit < 32 {
                return Some(number);
            }
        }
        None
    };
    let (shared, more, length) = (number()?, number()?, number()?);
    let (more, rest) = text.get(text.len() - bytes.len()..)?.split_at_checked(more)?;
    let (body, rest) = rest.split_at_checked(length)?;
    fact.key.is_char_boundary(shared).then(|| fact.key.truncate(shared))?;
    fact.key.push_str(more);
    if *fact.body != *body {
        fact.body = body.into();
    }
    Some(rest)
}

/// What a change does to one fact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It is put, and was not there.
    Added,
    /// It is put, and may have been there.
    Changed,
    Removed,
}

impl Effect {
    pub(crate) fn on(self, fact: &FactRow) -> Change {
        (if self == Self::Removed { Change::Remove } else { Change::Put })(fact.clone())
    }
}

/// Visits what some changes do to single facts. One that only moves to another pack is left out, and
/// one that moves from its own row into a pack is changed. The packs must be in order.
pub(crate) fn each_effect<E: From<StoreError>>(
    changes: &[Change],
    mut visit: impl FnMut(Effect, &FactRow) -> Result<(), E>,
) -> Result<(), E> {
    let removed =
        || changes.iter().filter_map(|c| if let Change::Remove(row) = c { Some(row) } else { None });
    let put =
        changes.iter().filter_map(|change| if let Change::Put(row) = change { Some(row) } else { None });
    let is_pack = |row: &&FactRow| row.last_packed().is_some();
    let (mut old, mut new) = (Unpacker::new(removed().filter(is_pack))?, Unpacker::new(put.filter(is_pack))?);
    let loose = removed().filter(|row| !is_pack(row)).take_while(|_| new.fact().is_some());
    let mut has_moved: HashMap<&str, bool> = loose.map(|row| (&*row.key, false)).collect();
    loop {
        match (old.fact(), new.fact()) {
            (Some(was), Some(is)) if was.key == is.key => {
                (was.body != is.body).then(|| visit(Effect::Changed, is)).transpose()?;
                old.advance().and(new.advance())?;
            }
            (Some(was), is) if is.is_none_or(|is| was.key < is.key) => {
                visit(Effect::Removed, was)?;
                old.advance()?;
            }
            (_, Some(is)) => {
                let moved = has_moved.get_mut(&*is.key).map(|has| *has = true);
                visit(moved.map_or(Effect::Added, |()| Effect::Changed), is)?;
                new.advance()?;
            }
            (_, None) => break,
        }
    }
    changes.iter().try_for_each(|change| match change {
        Change::Put(row) | Change::Remove(row) if is_pack(&row) => Ok(()),
        Change::Put(row) => visit(Effect::Changed, row),
        Change::Remove(row) if has_moved.get(&*row.key) == Some(&true) => Ok(()),
        Change::Remove(row) => visit(Effect::Removed, row),
    })
}
