//! Numbers for the types and the shapes of tuple that a graph has seen. They outlive any model.

use compact_str::CompactString;
use foldhash::HashMap;

use super::{Kind, ShapeId};
use crate::model::{Shape, SubjectForm};
use crate::{Subject, mcp};

#[derive(Clone, Debug)]
pub(super) struct Vocabulary {
    kinds: HashMap<CompactString, Kind>,
    kind_names: Vec<CompactString>,
    /// The shapes that differ only in their condition, under the one that has none.
    families: HashMap<Shape, Vec<ShapeId>>,
    shapes: Vec<Shape>,
}

impl Kind {
    pub(crate) const USER: Self = Self(0);
    pub(crate) const AGENT: Self = Self(1);
    pub(super) const SERVER: Self = Self(2);
    pub(super) const TOOL: Self = Self(3);
}

impl ShapeId {
    /// The edge from each tool to the server that its id names. It is no tuple.
    pub(super) const NAMED_SERVER: Self = Self(0);
}

impl Default for Vocabulary {
    fn default() -> Self {
        let (kinds, families) = Default::default();
        let mut vocabulary = Self { kinds, kind_names: Vec::new(), families, shapes: Vec::new() };
        for name in [Subject::USER, Subject::AGENT, mcp::SERVER, mcp::TOOL] {
            vocabulary.add_kind(name);
        }
        vocabulary.shapes.push(Shape {
            object_type: mcp::TOOL.into(),
            relation: mcp::PARENT.into(),
            subject_type: mcp::SERVER.into(),
            form: SubjectForm::Concrete,
            condition: None,
        });
        vocabulary
    }
}

impl Vocabulary {
    pub(super) fn kind(&self, name: &str) -> Option<Kind> {
        self.kinds.get(name).copied()
    }

    pub(super) fn kind_name(&self, kind: Kind) -> &str {
        self.kind_names.get(kind.0 as usize).map_or("", |name| name)
    }

    pub(super) fn add_kind(&mut self, name: &str) -> Kind {
        *self.kinds.entry(name.into()).or_insert_with(|| {
            self.kind_names.push(name.into());
            Kind(self.kind_names.len() as u32 - 1)
        })
    }

    pub(super) fn shape(&self, id: ShapeId) -> Option<&Shape> {
        self.shapes.get(id.0 as usize)
    }

    /// The shapes of real tuples.
    pub(super) fn shapes(&self) -> impl Iterator<Item = (ShapeId, &Shape)> {
        (0..).map(ShapeId).zip(&self.shapes).skip(1)
    }

    /// Every shape that equals `shape` but for its condition.
    pub(super) fn family(&self, shape: &Shape) -> &[ShapeId] {
        let family = match shape.condition {
            None => self.families.get(shape),
            Some(_) => self.families.get(&Shape { condition: None, ..shape.clone() }),
        };
        family.map_or(&[], Vec::as_slice)
    }

    pub(super) fn shape_id(&self, shape: &Shape) -> Option<ShapeId> {
        let same = |id: &ShapeId| self.shape(*id).is_some_and(|known| known.condition == shape.condition);
        self.family(shape).iter().copied().find(same)
    }

    /// Adds a shape that [`Vocabulary::shape_id`] does not find.
    pub(super) fn add_shape(&mut self, shape: &Shape) -> ShapeId {
        let id = ShapeId(self.shapes.len() as u32);
        self.add_kind(&shape.object_type);
        self.add_kind(&shape.subject_type);
        self.families.entry(Shape { condition: None, ..shape.clone() }).or_default().push(id);
        self.shapes.push(shape.clone());
        id
    }
}
