//! Regular expressions, as RE2 reads them, within limits.

use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::common::types::DYN_TYPE;
use cel::{DeclarationError, Env, ExecutionError};
use regex::{Regex, RegexBuilder};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem};
use regex_syntax::hir::{Hir, HirKind};

use super::cost;
use super::functions::{Arguments, Outcome, Pattern, boolean, mismatch, text};
use crate::{Problem, limits};

/// `matches`, within the limits.
pub(super) const MATCHES: &str = "@matches";
/// A search that takes this many steps weighs as much as reading one value.
const STEPS: usize = 16;

pub(super) fn declare(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(MATCHES, "bounded_matches", vec![DYN_TYPE, DYN_TYPE], matches)
}

pub(crate) fn compile_regex(source: &str) -> Result<Regex, Problem> {
    compile(source, limits::REGEX_COMPILED_BYTES)
}

fn compile(source: &str, most_bytes: usize) -> Result<Regex, Problem> {
    if source.len() > limits::REGEX_BYTES {
        return Err(Problem::new(format!(
            "a regular expression is longer than {} bytes",
            limits::REGEX_BYTES
        )));
    }
    RegexBuilder::new(&with_ascii_classes(source)).size_limit(most_bytes).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Problem::new(format!("`{source}` is not a regular expression: {cause}"))
    })
}

/// Makes a call of `matches` a call of [`MATCHES`]. The interpreter compiles a regular expression at
/// every call, and finds a bad one only then, so a written one goes to `compiled` if there is that.
pub(super) fn rewrite(
    call: &mut CallExpr,
    compiled: Option<&mut Vec<(String, Pattern)>>,
) -> Result<(), Problem> {
    let operands = call.args.len() + usize::from(call.target.is_some());
    let Some(last) = call.args.last_mut().filter(|_| call.func_name == "matches" && operands == 2) else {
        return Ok(());
    };
    if let (Expr::Literal(LiteralValue::String(source)), Some(compiled)) = (&last.expr, compiled) {
        let name = format!("@pattern{}", compiled.len());
        compiled.push((name.clone(), Pattern(compile_regex(source.inner())?)));
        last.expr = Expr::Ident(name);
    }
    call.args.splice(..0, call.target.take().map(|target| *target));
    call.func_name = MATCHES.into();
    Ok(())
}

fn matches<'b, 'v>(args: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let [subject, pattern] = args.as_slice() else { return Err(mismatch(MATCHES, &args)) };
    match (text(subject), pattern.downcast_ref::<Pattern>(), text(pattern)) {
        (Some(subject), Some(Pattern(regex)), _) => Ok(boolean(regex.is_match(subject))),
        // Whoever chose this one may have chosen the slowest.
        (Some(subject), _, Some(source)) => {
            cost::charge(limits::CEL_WORK / limits::CEL_PATTERNS)?;
            let regex = compile(source, limits::LATE_REGEX_COMPILED_BYTES)
                .map_err(|problem| ExecutionError::function_error("matches", problem))?;
            let steps = regex_syntax::parse(regex.as_str()).map_or(usize::MAX, |tree| steps(&tree));
            cost::charge(steps.saturating_mul(subject.len()) / STEPS)?;
            Ok(boolean(regex.is_match(subject)))
        }
        _ => Err(mismatch(MATCHES, &args)),
    }
}

/// The most that a search does for one byte of text.
fn steps(tree: &Hir) -> usize {
    let below = tree.kind().subs().iter().map(steps).fold(1, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeated) => {
            below.saturating_mul(repeated.max.unwrap_or(repeated.min).max(1) as usize)
        }
        _ => below,
    }
}

/// In RE2, and so in CEL, `\d`, `\s`, `\w` and `\b` are ASCII. The library's would let `^\w+$` pass a look-alike.
/// One that does not parse is left as it is, for its compiler to report.
fn with_ascii_classes(source: &str) -> String {
    let tree = ast::parse::Parser::new().parse(source).ok();
    let found = tree.and_then(|tree| ast::visit(&tree, Classes(Vec::new())).ok());
    let mut pattern = source.to_owned();
    for (span, ascii) in found.into_iter().flatten().rev() {
        pattern.replace_range(span.start.offset..span.end.offset, &ascii);
    }
    pattern
}

/// Collects the places of those four and their opposites, in order, with what is to stand there.
struct Classes(Vec<(ast::Span, String)>);

impl Classes {
    fn note(&mut self, ClassPerl { span, kind, negated }: &ClassPerl) {
        let members = match kind {
            ClassPerlKind::Digit => "0-9",
            // With the vertical tab, which RE2 leaves out and most programs take for a space.
            ClassPerlKind::Space => r"\t-\r\x20",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        self.0.push((*span, format!("[{}{members}]", if *negated { "^" } else { "" })));
    }
}

impl ast::Visitor for Classes {
    type Output = Vec<(ast::Span, String)>;
    type Err = ();

    fn visit_pre(&mut self, node: &Ast) -> Result<(), ()> {
        match node {
            Ast::ClassPerl(class) => self.note(class),
            Ast::Assertion(place) => self.0.extend(match place.kind {
                AssertionKind::WordBoundary => Some((place.span, r"(?-u:\b)".into())),
                AssertionKind::NotWordBoundary => Some((place.span, r"(?-u:\B)".into())),
                _ => None,
            }),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), ()> {
        if let ClassSetItem::Perl(class) = item {
            self.note(class);
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output, ()> {
        Ok(self.0)
    }
}
