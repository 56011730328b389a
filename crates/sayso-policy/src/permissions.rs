//! The `permission` objects that tuples name, by segment, so that `docs.*` and `docs.**` are found
//! for `docs.read` without a scan.

use std::sync::Arc;

use compact_str::CompactString;

use crate::Slug;

/// The type whose objects are permission names.
pub(crate) const PERMISSION: &str = "permission";
/// The relation that grants one.
pub(crate) const GRANTEE: &str = "grantee";

#[derive(Clone, Debug, Default)]
pub(crate) struct Permissions {
    /// The ids, as tuples spell them, whose canonical form ends here.
    ids: Vec<CompactString>,
    next: imbl::OrdMap<CompactString, Arc<Permissions>>,
}

impl Permissions {
    /// Records whether `permission:<id>` is in use. An id that is no permission name grants nothing.
    pub(crate) fn set(&mut self, id: &str, in_use: bool) {
        if let Ok(slug) = id.parse::<Slug>() {
            self.set_below(slug.as_str().split('.'), id, in_use);
        }
    }

    fn set_below<'a>(&mut self, mut segments: impl Iterator<Item = &'a str>, id: &str, in_use: bool) {
        let Some(segment) = segments.next() else {
            self.ids.retain(|known| known != id);
            self.ids.extend(in_use.then(|| id.into()));
            return self.ids.sort();
        };
        let next = Arc::make_mut(self.next.entry(segment.into()).or_default());
        next.set_below(segments, id, in_use);
        if next.is_empty() {
            self.next.remove(segment);
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.next.is_empty()
    }

    /// The first id that covers these segments and passes `test`, the most exact first.
    pub(crate) fn find<'a, 's>(
        &'a self,
        mut segments: impl Iterator<Item = &'s str> + Clone,
        test: &mut impl FnMut(&'a str) -> bool,
    ) -> Option<&'a str> {
        let Some(segment) = segments.next() else { return self.find_here(test) };
        let mut one_more = [segment, "*"].into_iter().filter_map(|segment| self.next.get(segment));
        one_more
            .find_map(|next| next.find(segments.clone(), test))
            .or_else(|| self.next.get("**")?.find_here(test))
    }

    fn find_here<'a>(&'a self, test: &mut impl FnMut(&'a str) -> bool) -> Option<&'a str> {
        self.ids.iter().map(CompactString::as_str).find(|id| test(id))
    }

    /// The ids in use that begin with the segments of a canonical name.
    pub(crate) fn under(&self, start: &str) -> Vec<&str> {
        let below = start.split('.').try_fold(self, |at, segment| at.next.get(segment).map(|next| &**next));
        below.map(Self::ids).unwrap_or_default()
    }

    fn ids(&self) -> Vec<&str> {
        let below = self.next.values().flat_map(|next| next.ids());
        self.ids.iter().map(CompactString::as_str).chain(below).collect()
    }
}
