//! Listings come in pages, in the order of their names, and always say whether more follow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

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

    /// The names from the start of this page on, in order. Only those that are read get sorted.
    pub(crate) fn order<'n>(self, names: Vec<&'n str>) -> impl Iterator<Item = &'n str> + use<'n> {
        let mut rest: BinaryHeap<_> =
            names.into_iter().filter(|&name| name > self.after).map(Reverse).collect();
        std::iter::from_fn(move || rest.pop().map(|Reverse(name)| name))
    }

    /// Keeps what `confirm` makes of each candidate, until the page is full. The candidates come as
    /// [`Page::order`] gives them, and may be repeated.
    pub(crate) fn fill<'n, T, E>(
        self,
        candidates: impl Iterator<Item = &'n str>,
        mut confirm: impl FnMut(&'n str) -> Result<Option<T>, E>,
    ) -> Result<Paged<T>, E> {
        let (mut items, mut last_kept) = (Vec::new(), self.after);
        for name in candidates.dedup() {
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
