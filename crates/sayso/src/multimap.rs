//! Values by name, several to a name. A copy shares all that it does not change.

use std::fmt::Display;

#[derive(Clone, Default)]
pub(crate) struct MultiMap<V>(imbl::OrdSet<(String, V)>);

/// A value's default must be its least, as it is for text, digests and unsigned numbers.
impl<V: Clone + Default + Ord> MultiMap<V> {
    pub(crate) fn insert(&mut self, name: impl Display, value: V) {
        self.0.insert((name.to_string(), value));
    }

    pub(crate) fn remove(&mut self, name: impl Display, value: V) {
        self.0.remove(&(name.to_string(), value));
    }

    /// In order.
    pub(crate) fn get<N: Display>(&self, name: N) -> impl Iterator<Item = &V> + use<'_, N, V> {
        let name = name.to_string();
        let from = self.0.range((name.clone(), V::default())..);
        from.take_while(move |(its, _)| *its == name).map(|(_, value)| value)
    }
}
