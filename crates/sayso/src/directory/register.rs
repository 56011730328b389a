//! The entries of one kind, indexed so that a page of them reads none of the others.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Bound;
use std::sync::Arc;

use compact_str::CompactString;

use super::Entry;
use crate::Millis;

#[derive(Clone, Default)]
pub(super) struct Register {
    by_name: imbl::OrdSet<Named>,
    by_number: imbl::OrdMap<u64, Named>,
}

/// Compared by its name alone. Both indexes share it, since there may be millions.
#[derive(Clone)]
struct Named(Arc<Packed>);

/// An [`Entry`] and its name, in 64 bytes.
struct Packed {
    name: CompactString,
    number: u64,
    created_at: Millis,
    updated_at: Millis,
    from_file: bool,
    slug: Option<Box<CompactString>>,
}

impl Register {
    pub(super) fn put(
        &mut self,
        name: &str,
        Entry { number, created_at, updated_at, from_file, slug }: Entry,
    ) {
        self.remove(name);
        let slug = slug.map(|slug| Box::new(slug.into()));
        let new =
            Named(Arc::new(Packed { name: name.into(), number, created_at, updated_at, from_file, slug }));
        self.by_number.insert(number, new.clone());
        self.by_name.insert(new);
    }

    pub(super) fn remove(&mut self, name: &str) {
        // In a renaming, the number may already have passed to the new name.
        if let Some(Named(old)) = self.by_name.remove(name)
            && self.name_of(old.number) == Some(name)
        {
            self.by_number.remove(&old.number);
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<Entry> {
        let Packed { number, created_at, updated_at, from_file, ref slug, .. } = *self.by_name.get(name)?.0;
        Some(Entry {
            number,
            created_at,
            updated_at,
            from_file,
            slug: slug.as_ref().map(ToString::to_string),
        })
    }

    pub(super) fn count(&self) -> usize {
        self.by_name.len()
    }

    pub(super) fn name_of(&self, number: u64) -> Option<&str> {
        self.by_number.get(&number).map(Named::name)
    }

    pub(super) fn oldest_first(&self) -> impl Iterator<Item = &str> {
        self.by_number.values().map(Named::name)
    }

    /// The names that sort after this one, in order.
    pub(super) fn names_after<'a>(&'a self, after: &'a str) -> impl Iterator<Item = &'a str> {
        self.by_name.range::<_, str>((Bound::Excluded(after), Bound::Unbounded)).map(Named::name)
    }
}

impl Named {
    fn name(&self) -> &str {
        &self.0.name
    }
}

impl Borrow<str> for Named {
    fn borrow(&self) -> &str {
        self.name()
    }
}

impl Ord for Named {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Named {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Named {}
