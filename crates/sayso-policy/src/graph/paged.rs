//! A vector whose clones share everything that they have not changed.

use std::array;
use std::sync::Arc;

const SHELF: usize = 256;

/// A write copies one page and one shelf of page pointers; a clone copies the list of shelves.
/// Places that were never written hold the default value, or are out of range.
#[derive(Clone, Debug, Default)]
pub(super) struct Paged<T, const PAGE: usize> {
    shelves: Vec<Arc<[Arc<[T; PAGE]>; SHELF]>>,
}

#[expect(clippy::indexing_slicing, reason = "a remainder is below the array's length")]
impl<T: Clone + Default, const PAGE: usize> Paged<T, PAGE> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        let shelf = self.shelves.get(index / (PAGE * SHELF))?;
        Some(&shelf[index / PAGE % SHELF][index % PAGE])
    }

    /// Grows the vector to reach `index`.
    pub(super) fn get_mut(&mut self, index: usize) -> &mut T {
        let at = index / (PAGE * SHELF);
        while self.shelves.len() <= at {
            let blank = Arc::new(array::from_fn(|_| T::default()));
            self.shelves.push(Arc::new(array::from_fn(|_| Arc::clone(&blank))));
        }
        let shelf = Arc::make_mut(&mut self.shelves[at]);
        &mut Arc::make_mut(&mut shelf[index / PAGE % SHELF])[index % PAGE]
    }
}
