//! Listings come in pages, in the order of their names, and always say whether more follow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Which part of a listing to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page<'a> {
    /// The [`Paged::next`] of the page before, or the empty string to start.
    pub after: &'a str,
    /// The most items to give.
    pub limit: usize,
}

impl Page<'_> {
    /// The whole listing at once.
    pub const ALL: Page<'static> = Page { after: "", limit: usize::MAX };

    /// Takes the candidates in order, keeping what `confirm` makes of each, until the page is full.
    pub(crate) fn fill<'n, T, E>(
        self,
        candidates: impl Iterator<Item = &'n str>,
        mut confirm: impl FnMut(&'n str) -> Result<Option<T>, E>,
    ) -> Result<Paged<T>, E> {
        // A heap, so that a small page of a long listing does not pay for sorting all of it.
        let mut rest: BinaryHeap<_> = candidates.filter(|&name| name > self.after).map(Reverse).collect();
        let (mut items, mut previous, mut last_kept) = (Vec::new(), "", self.after);
        while let Some(Reverse(name)) = rest.pop() {
            if std::mem::replace(&mut previous, name) == name {
                continue;
            }
            let Some(item) = confirm(name)? else { continue };
            if items.len() == self.limit {
                return Ok(Paged { items, next: Some(last_kept.into()) });
            }
            items.push(item);
            last_kept = name;
        }
        Ok(Paged { items, next: None })
    }
}

/// One page of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paged<T> {
    /// In order.
    pub items: Vec<T>,
    /// Where the next page starts. `None` on the last page.
    pub next: Option<String>,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}
