//! A sorted list whose clones share everything that they have not changed.

use std::sync::Arc;
use std::{mem, slice};

/// The most items in a leaf, and children in a branch.
const WIDTH: usize = 64;
/// Up to this many items are quicker read in turn than halved.
const SHORT: usize = 16;

/// A B-tree that is as small as one array while it is short, which most of a graph's lists are.
///
/// It holds no order of its own, so its items may be numbers that sort by their names. A search
/// takes a test for "comes before what is sought", and a write takes a position.
#[derive(Clone, Debug)]
pub(super) enum Sorted<T> {
    Leaf(Arc<[T]>),
    Branch(Arc<Vec<Child<T>>>),
}

/// INVARIANT: `items` is never empty, and `last` is the last of them.
#[derive(Clone, Debug)]
pub(super) struct Child<T> {
    last: T,
    /// How many items this child and those before it hold.
    end: usize,
    items: Sorted<T>,
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self::Leaf(Arc::default())
    }
}

impl<T: Copy> Sorted<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch(children) => children.last().map_or(0, |child| child.end),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it has outgrown one array.
    #[inline]
    pub(super) fn is_long(&self) -> bool {
        matches!(self, Self::Branch(_))
    }

    pub(super) fn iter(&self) -> Cursor<'_, T> {
        self.seek(|_| false)
    }

    /// The items from the first that is not `before` what is sought.
    #[inline]
    pub(super) fn seek(&self, before: impl Fn(T) -> bool) -> Cursor<'_, T> {
        let (leaf, start) = match self {
            Self::Leaf(items) => (&**items, 0),
            Self::Branch(_) => self.leaf(|child, _| before(child.last)),
        };
        let skipped = match leaf.len() {
            0..=SHORT => leaf.iter().take_while(|&&item| before(item)).count(),
            _ => leaf.partition_point(|&item| before(item)),
        };
        let rest = leaf.get(skipped..).unwrap_or_default();
        Cursor { whole: self, rest: rest.iter(), end: start + leaf.len() }
    }

    /// The leaf that is reached by skipping children, each of which comes with its branch's
    /// position, and the position of that leaf.
    #[inline(never)]
    fn leaf(&self, skip: impl Fn(&Child<T>, usize) -> bool) -> (&[T], usize) {
        let (mut at, mut start) = (self, 0);
        loop {
            let children = match at {
                Self::Leaf(items) => return (items, start),
                Self::Branch(children) => children,
            };
            let place = children.partition_point(|child| skip(child, start));
            start += start_of(children, place);
            let Some(child) = children.get(place) else { return (&[], start) };
            at = &child.items;
        }
    }

    pub(super) fn insert(&mut self, position: usize, item: T) {
        self.edit(position, |before, after| before.iter().chain([&item]).chain(after).copied().collect());
        if let Some(upper) = self.split() {
            let lower = Child::new(mem::take(self), 0);
            let upper = Child::new(upper, lower.as_ref().map_or(0, |lower| lower.end));
            *self = Self::Branch(Arc::new(lower.into_iter().chain(upper).collect()));
        }
    }

    pub(super) fn remove(&mut self, position: usize) {
        self.edit(position, |before, after| before.iter().chain(after.iter().skip(1)).copied().collect());
        if self.is_empty() {
            *self = Self::default();
        }
    }

    /// Replaces the leaf at `position` by what `edit` makes of its two parts. The root may be left too wide.
    fn edit(&mut self, position: usize, edit: impl FnOnce(&[T], &[T]) -> Arc<[T]>) {
        let children = match self {
            Self::Leaf(items) => {
                let (before, after) = items.split_at(position.min(items.len()));
                return *items = edit(before, after);
            }
            Self::Branch(children) => Arc::make_mut(children),
        };
        let place = children.partition_point(|child| child.end <= position).min(children.len() - 1);
        let start = start_of(children, place);
        let Some([child, later @ ..]) = children.get_mut(place..) else { return };
        let mut items = mem::take(&mut child.items);
        items.edit(position - start, edit);
        let end = start + items.len();
        later.iter_mut().for_each(|later| later.end = later.end + end - child.end);
        let upper = items.split().and_then(|upper| Child::new(upper, start + items.len()));
        children.splice(place..=place, Child::new(items, start).into_iter().chain(upper));
    }

    /// Takes away the upper half, if it is too wide.
    fn split(&mut self) -> Option<Self> {
        match self {
            Self::Leaf(items) if items.len() > WIDTH => {
                let (lower, upper) = items.split_at(WIDTH / 2);
                let upper = Self::Leaf(upper.into());
                *items = lower.into();
                Some(upper)
            }
            Self::Branch(children) if children.len() > WIDTH => {
                let lower = Arc::make_mut(children);
                let (start, mut upper) = (start_of(lower, WIDTH / 2), lower.split_off(WIDTH / 2));
                lower.shrink_to_fit();
                upper.iter_mut().for_each(|child| child.end -= start);
                Some(Self::Branch(Arc::new(upper)))
            }
            Self::Leaf(_) | Self::Branch(_) => None,
        }
    }
}

impl<T: Copy> Child<T> {
    /// `None` for no items.
    fn new(items: Sorted<T>, start: usize) -> Option<Self> {
        let last = match &items {
            Sorted::Leaf(items) => *items.last()?,
            Sorted::Branch(children) => children.last()?.last,
        };
        Some(Self { last, end: start + items.len(), items })
    }
}

fn start_of<T>(children: &[Child<T>], place: usize) -> usize {
    place.checked_sub(1).and_then(|before| children.get(before)).map_or(0, |child| child.end)
}

/// The items from some position on.
pub(super) struct Cursor<'a, T> {
    whole: &'a Sorted<T>,
    /// Of the present leaf.
    rest: slice::Iter<'a, T>,
    /// The position after that leaf.
    end: usize,
}

impl<T> Cursor<'_, T> {
    /// That of the next item.
    pub(super) fn position(&self) -> usize {
        self.end - self.rest.len()
    }
}

impl<T: Copy> Iterator for Cursor<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.rest.len() == 0 && self.whole.is_long() {
            let end = self.end;
            let (leaf, _) = self.whole.leaf(|child, start| start + child.end <= end);
            (self.rest, self.end) = (leaf.iter(), end + leaf.len());
        }
        self.rest.next().copied()
    }
}
