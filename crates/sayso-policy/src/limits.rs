//! The stated limits of a decision. `docs/limits.md` lists them for users.

/// Bytes in an id.
pub const ID_BYTES: usize = 2048;
/// Bytes in a type, relation, action, permission or policy name.
pub const NAME_BYTES: usize = 256;
/// Levels of nesting in JSON that a caller sends.
pub const JSON_DEPTH: usize = 64;
/// What each object in that JSON counts for, beside its text.
pub const JSON_OBJECT_BYTES: usize = 80;
/// Likewise, each list.
pub const JSON_LIST_BYTES: usize = 16;
/// Bytes in a model.
pub const MODEL_BYTES: usize = 1 << 20;
/// Relations in a model.
pub const MODEL_RELATIONS: usize = 10_000;
/// Levels of parentheses in a model.
pub const MODEL_DEPTH: usize = 32;
/// Links that a model's `from` may make. It can link each of many relations to each of many types.
pub const MODEL_LINKS: usize = 1_000_000;
/// Levels of nesting in a `conditions` tree.
pub const TREE_DEPTH: usize = 16;
/// Bytes in a regular expression.
pub const REGEX_BYTES: usize = 1024;
/// Bytes that a compiled regular expression may take.
pub const REGEX_COMPILED_BYTES: usize = 4 << 20;
/// Likewise, for one that is not written out in the rules.
pub const LATE_REGEX_COMPILED_BYTES: usize = 256 << 10;
/// Bytes in a CEL expression.
pub const CEL_BYTES: usize = 16 << 10;
/// Levels of nesting in a CEL expression.
pub const CEL_DEPTH: u16 = 32;
/// Loop turns in one evaluation of a CEL expression.
pub const CEL_ITERATIONS: u64 = 100_000;
/// Values that one evaluation may read or make. Every 32 bytes of a text count as one more.
pub const CEL_WORK: usize = 10_000_000;
/// Regular expressions that one evaluation may compile, because they are not written out in it.
pub const CEL_PATTERNS: usize = 200;
/// Tuples followed in one question about a relation that uses `and`, `but not` or a condition.
pub const GRAPH_WORK: usize = 20_000_000;
/// Such relations defined on top of one another.
pub const GRAPH_NESTING: usize = 100;
/// Obligations of one policy.
pub const OBLIGATIONS: usize = 20;
/// People that one approval policy may require.
pub const QUORUM: u32 = 20;
/// Characters of a policy's summary of one request.
pub const SUMMARY_CHARS: usize = 500;
/// Destinations of notices in one organization.
pub const DESTINATIONS: usize = 32;
/// Effects and `requires` of one tool, resources that one of those names, and items of a declared mapping.
pub const FURTHER_CHECKS: usize = 64;
/// Expressions in the mapping that a tool declares.
pub const DECLARED_EXPRESSIONS: usize = 256;
/// How long a gateway may hold a call that waits for approval.
pub const LONGEST_HOLD: std::time::Duration = std::time::Duration::from_secs(300);
