//! Writes a tree in the text form.

use std::fmt::{self, Display, Formatter};

use crate::model::syntax::{ConditionDef, Form, ParameterType, RelationDef, Restriction, Rewrite, Syntax};

/// The parameter types that take no argument, by the name that the text form gives them.
pub(super) const SCALARS: [(&str, ParameterType); 9] = [
    ("any", ParameterType::Any),
    ("bool", ParameterType::Bool),
    ("double", ParameterType::Double),
    ("duration", ParameterType::Duration),
    ("int", ParameterType::Int),
    ("ipaddress", ParameterType::IpAddress),
    ("string", ParameterType::String),
    ("timestamp", ParameterType::Timestamp),
    ("uint", ParameterType::Uint),
];

/// A whole file of schema 1.1, without comments.
impl Display for Syntax {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("model\n  schema 1.1\n")?;
        for ty in &self.types {
            writeln!(f, "\ntype {}", ty.name.text)?;
            if !ty.relations.is_empty() {
                f.write_str("  relations\n")?;
            }
            ty.relations.iter().try_for_each(|relation| writeln!(f, "    {relation}"))?;
        }
        self.conditions.iter().try_for_each(|condition| writeln!(f, "\n{condition}"))
    }
}

/// `define viewer: [user] or editor`.
impl Display for RelationDef {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "define {}: ", self.name.text)?;
        write_rewrite(f, &self.rewrite, Some(&self.admits))
    }
}

/// `[...] or editor`: the entries of the list belong to the relation, not to its rewrite.
impl Display for Rewrite {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_rewrite(f, self, None)
    }
}

/// `group#member with on_call`.
impl Display for Restriction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.subject_type.text)?;
        match &self.form {
            Form::Concrete => {}
            Form::Wildcard => f.write_str(":*")?,
            Form::Userset(relation) => write!(f, "#{}", relation.text)?,
        }
        self.condition.iter().try_for_each(|condition| write!(f, " with {}", condition.text))
    }
}

/// The whole declaration, from `condition` to the closing brace.
impl Display for ConditionDef {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "condition {}(", self.name.text)?;
        write_joined(f, &self.parameters, ", ", |f, (name, ty)| write!(f, "{}: {ty}", name.text))?;
        // Later lines keep their own indentation: they may be inside a string.
        write!(f, ") {{\n  {}\n}}", self.expression.text)
    }
}

/// `list<string>`.
impl Display for ParameterType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(f, "list<{element}>"),
            Self::Map(element) => write!(f, "map<{element}>"),
            _ => SCALARS
                .iter()
                .filter(|(_, scalar)| scalar == self)
                .try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

fn write_rewrite(f: &mut Formatter<'_>, rewrite: &Rewrite, admits: Option<&[Restriction]>) -> fmt::Result {
    let operand = |f: &mut Formatter<'_>, operand: &Rewrite| match operand {
        Rewrite::Direct | Rewrite::Computed(_) | Rewrite::From { .. } => write_rewrite(f, operand, admits),
        Rewrite::Union(_) | Rewrite::Intersection(_) | Rewrite::Exclusion(..) => {
            f.write_str("(")?;
            write_rewrite(f, operand, admits)?;
            f.write_str(")")
        }
    };
    match rewrite {
        Rewrite::Direct => {
            let Some(admits) = admits else { return f.write_str("[...]") };
            f.write_str("[")?;
            write_joined(f, admits, ", ", |f, entry| write!(f, "{entry}"))?;
            f.write_str("]")
        }
        Rewrite::Computed(relation) => f.write_str(&relation.text),
        Rewrite::From { relation, parent } => write!(f, "{} from {}", relation.text, parent.text),
        Rewrite::Union(operands) => write_joined(f, operands, " or ", operand),
        Rewrite::Intersection(operands) => write_joined(f, operands, " and ", operand),
        Rewrite::Exclusion(base, subtracted) => {
            write_joined(f, [&**base, &**subtracted], " but not ", operand)
        }
    }
}

fn write_joined<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    write: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(place, item)| {
        f.write_str(if place == 0 { "" } else { separator })?;
        write(f, item)
    })
}
