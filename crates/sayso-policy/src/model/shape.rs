//! What a model sees of a tuple: everything but its ids.

use std::fmt;

use compact_str::CompactString;

use super::syntax::{Form, Restriction};
use crate::{SubjectRef, Tuple};

/// A model admits or refuses all tuples of one shape alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub(crate) object_type: CompactString,
    pub(crate) relation: CompactString,
    pub(crate) subject_type: CompactString,
    pub(crate) form: SubjectForm,
    pub(crate) condition: Option<CompactString>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SubjectForm {
    Concrete,
    Wildcard,
    Userset(CompactString),
}

impl Shape {
    pub(crate) fn of(tuple: &Tuple) -> Self {
        Self {
            object_type: tuple.object.kind.clone(),
            relation: tuple.relation.clone(),
            subject_type: tuple.subject.kind().into(),
            form: match &tuple.subject {
                SubjectRef::Object(_) => SubjectForm::Concrete,
                SubjectRef::Wildcard(_) => SubjectForm::Wildcard,
                SubjectRef::Userset(_, relation) => SubjectForm::Userset(relation.clone()),
            },
            condition: tuple.condition().map(|condition| condition.name.as_str().into()),
        }
    }

    pub(super) fn admitted_by(object_type: &str, relation: &str, entry: &Restriction) -> Self {
        Self {
            object_type: object_type.into(),
            relation: relation.into(),
            subject_type: entry.subject_type.text.as_str().into(),
            form: match &entry.form {
                Form::Concrete => SubjectForm::Concrete,
                Form::Wildcard => SubjectForm::Wildcard,
                Form::Userset(relation) => SubjectForm::Userset(relation.text.as_str().into()),
            },
            condition: entry.condition.as_ref().map(|name| name.text.as_str().into()),
        }
    }
}

/// The subject's side, as it would stand in a `[...]` list.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.subject_type)?;
        match &self.form {
            SubjectForm::Concrete => {}
            SubjectForm::Wildcard => f.write_str(":*")?,
            SubjectForm::Userset(relation) => write!(f, "#{relation}")?,
        }
        self.condition.iter().try_for_each(|condition| write!(f, " with {condition}"))
    }
}
