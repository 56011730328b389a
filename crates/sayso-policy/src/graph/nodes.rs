//! The table of objects: `type:id` to a dense number, and the number to all that is known of it.

use std::hash::BuildHasher;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::fast::RandomState;

use super::edges::Edges;
use super::paged::Paged;
use super::sorted::{Cursor, Sorted};
use super::{Kind, NodeId};
use crate::facts::Record;

/// One object. A type's wildcard is the node with the empty id, which no object can have.
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    /// `None` while the number is free.
    pub(super) kind: Option<Kind>,
    pub(crate) id: CompactString,
    /// Tuples with this node as their object.
    pub(super) down: Edges,
    /// Tuples with this node in their subject.
    pub(super) up: Edges,
    pub(crate) record: Option<Arc<Record>>,
}

impl Node {
    /// Whether it is the object of any tuple.
    pub(crate) fn has_tuples(&self) -> bool {
        !self.down.is_empty()
    }
}

/// A bucket of the index: part of a name's hash, and its node's number plus one. Zero is empty.
#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    hash: u32,
    entry: u32,
}

/// The index is open addressing with linear probing, kept in pages: a standard hash map would have
/// to be copied whole for each write, and a persistent trie costs a cache miss per level.
///
/// A number is reused once nothing refers to it. Older snapshots keep their own pages.
#[derive(Clone, Debug, Default)]
pub(super) struct Nodes {
    nodes: Paged<Node, 32>,
    allocated: u32,
    free: imbl::Vector<NodeId>,
    buckets: Paged<Bucket, 256>,
    /// One less than the number of buckets, which is a power of two.
    mask: usize,
    hasher: RandomState,
    /// By type, then by id, which is the order of a listing.
    by_name: Sorted<NodeId>,
}

impl Nodes {
    #[inline]
    pub(super) fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.0 as usize)
    }

    pub(super) fn get_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes.get_mut(id.0 as usize)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (0..self.allocated).map(NodeId).filter_map(|id| Some((id, self.get(id)?)))
    }

    #[inline]
    pub(super) fn find(&self, kind: Kind, id: &str) -> Option<(NodeId, &Node)> {
        let hash = self.hash(kind, id);
        self.probe(hash).filter(|(_, bucket)| bucket.hash == hash).find_map(|(_, bucket)| {
            let number = NodeId(bucket.entry - 1);
            self.get(number)
                .filter(|node| node.kind == Some(kind) && node.id == id)
                .map(|node| (number, node))
        })
    }

    /// The nodes of a type whose ids come after `after`, in order. The wildcard is never among them.
    pub(super) fn after(&self, kind: Kind, after: &str) -> impl Iterator<Item = (NodeId, &Node)> + use<'_> {
        self.seek(|name| name <= (kind, after))
            .map_while(move |id| Some((id, self.get(id).filter(|node| node.kind == Some(kind))?)))
    }

    pub(super) fn count(&self, kind: Kind) -> usize {
        self.seek(|name| name.0 <= kind).position() - self.seek(|name| name.0 < kind).position()
    }

    fn seek(&self, before: impl Fn((Kind, &str)) -> bool) -> Cursor<'_, NodeId> {
        self.by_name
            .seek(|id| self.get(id).and_then(|node| Some((node.kind?, &*node.id))).is_some_and(&before))
    }

    /// Adds a node that [`Nodes::find`] does not find.
    pub(super) fn add(&mut self, kind: Kind, id: &str) -> NodeId {
        let number = self.free.pop_back().unwrap_or_else(|| {
            self.allocated += 1;
            NodeId(self.allocated - 1)
        });
        // Room saves probes, and costs next to nothing while the table is small.
        let most = if self.mask < 1 << 16 { self.mask / 4 } else { self.mask / 3 * 2 };
        if self.allocated as usize > most {
            self.grow();
        }
        *self.get_mut(number) = Node { kind: Some(kind), id: id.into(), ..Node::default() };
        self.place(Bucket { hash: self.hash(kind, id), entry: number.0 + 1 });
        self.by_name.insert(self.seek(|name| name < (kind, id)).position(), number);
        number
    }

    /// Forgets a node that nothing refers to.
    pub(super) fn remove(&mut self, number: NodeId) {
        let Some(Node { kind: Some(kind), id, .. }) = self.get(number).cloned() else { return };
        self.by_name.remove(self.seek(|name| name < (kind, id.as_str())).position());
        *self.get_mut(number) = Node::default();
        self.free.push_back(number);
        // Buckets after it may have been pushed past this one, so all of them are placed again.
        let cluster: Vec<_> = self.probe(self.hash(kind, &id)).collect();
        for &(at, _) in &cluster {
            *self.buckets.get_mut(at) = Bucket::default();
        }
        for (_, bucket) in cluster.into_iter().filter(|(_, bucket)| bucket.entry != number.0 + 1) {
            self.place(bucket);
        }
    }

    #[inline]
    fn hash(&self, kind: Kind, id: &str) -> u32 {
        self.hasher.hash_one((kind, id)) as u32
    }

    /// The full buckets from a hash's own up to the first empty one.
    #[inline]
    fn probe(&self, hash: u32) -> impl Iterator<Item = (usize, Bucket)> {
        let places = (hash as usize..).map(|at| at & self.mask);
        places
            .map_while(|at| self.buckets.get(at).filter(|bucket| bucket.entry != 0).map(|&found| (at, found)))
    }

    fn place(&mut self, bucket: Bucket) {
        let at = (bucket.hash as usize + self.probe(bucket.hash).count()) & self.mask;
        *self.buckets.get_mut(at) = bucket;
    }

    fn grow(&mut self) {
        let (old, old_mask) = (std::mem::take(&mut self.buckets), self.mask);
        self.mask = (old_mask * 2 + 1).max(63);
        for &bucket in (0..=old_mask).filter_map(|at| old.get(at)).filter(|bucket| bucket.entry != 0) {
            self.place(bucket);
        }
    }
}
