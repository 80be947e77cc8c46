//! Compiles `matches`, `imatches`, `under` and `inside`.
//!
//! The left side is the *subject*. The right side is one pattern or a list of them. Constant
//! patterns are parsed here, so a faulty one is a compile error and costs nothing at run time.

use std::sync::Arc;

use super::Compiler;
use super::constants::PatternListKey;
use super::context::ExprContext;
use super::expr::{ERROR_EXPR, TypedExpr};
use super::operators::OperandSide;
use crate::base::limits;
use crate::base::value::pattern::{Pattern, PatternError};
use crate::base::value::{Type, Value, host, path};
use crate::engine::policy::{Expr, ExprInput, PatternKind, Patterns};
use crate::engine::syntax::tree::{BinaryOperator, ExprNode};

/// Why a constant text cannot be used as a pattern or a host.
#[derive(Debug, thiserror::Error)]
pub(super) enum ConstantPatternError {
    #[error(transparent)]
    Syntax(#[from] PatternError),
    #[error("`under` takes a folder, and `{0}` is a glob: use `matches`")]
    GlobAsFolder(String),
    #[error(
        "`{0}` matches no host: one has no `/`, and is spelt in ASCII (`under` takes any spelling)"
    )]
    MatchesNoHost(String),
    #[error("`{0}` is a folder, and the left side is text: give it the type `path`")]
    FolderAsHost(String),
    #[error(
        "`{0}` is not a host: write it bare, as in \"example.com\", which with `under` takes its subdomains too"
    )]
    NotAHost(String),
    #[error("the braces in the policy's globs give more than {} MiB", limits::MAX_COPIED_BYTES >> 20)]
    TooManyAlternatives,
}

impl Compiler<'_> {
    /// Compiles `subject OPERATOR patterns`, for one of the four operators.
    pub(super) fn check_match(
        &mut self,
        operator: BinaryOperator,
        operands: &[ExprNode; 2],
        context: &mut ExprContext,
    ) -> Expr {
        let [subject_node, patterns_node] = operands;

        // The patterns get no hint, because a glob must not be converted to a path.
        let hint_from = |ty: &Type, side| match side {
            OperandSide::Left => None,
            OperandSide::Right => Some(ty.item_type().clone()),
        };
        let [subject, patterns] = self.infer_operands(operands, hint_from, context);
        let pattern_type = patterns.ty.item_type();

        let Some(kind) = pattern_kind(operator, &subject, pattern_type) else {
            let expected = match operator {
                BinaryOperator::Inside => "a path",
                BinaryOperator::Under => "a path or a host",
                _ => "text, a path or a URL",
            };
            return self.report_mismatch(subject_node, &subject.ty, expected).expr;
        };

        let both_are_paths = subject.ty == Type::Path && *pattern_type == Type::Path;
        if !pattern_type.is_assignable_to(&Type::Text) && !both_are_paths {
            let expected = "text, or a list of texts";
            return self.report_mismatch(patterns_node, &patterns.ty, expected).expr;
        }

        let patterns = match patterns.expr {
            Expr::Const(Value::Unknown) => return ERROR_EXPR,
            Expr::Const(texts) => match self.constant_patterns(kind, texts, &subject.expr) {
                Ok(patterns) => patterns,
                Err(error) => {
                    self.error("bad-pattern", error.to_string(), patterns_node.span);
                    return ERROR_EXPR;
                }
            },
            computed => self.computed_patterns(kind, computed),
        };
        Expr::Match(Box::new(subject.expr), patterns)
    }

    /// Wraps patterns that are known only at run time. If they come from a var, the var is told,
    /// so that no effect stores a faulty pattern in it.
    fn computed_patterns(&mut self, kind: PatternKind, expr: Expr) -> Patterns {
        if let Expr::Read(ExprInput::Var(var)) = &expr
            && kind.can_fail()
        {
            let kinds = &mut self.vars[var.index()].matchers;
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        Patterns::Computed(kind, Box::new(expr))
    }

    /// Parses a constant text or list. A list is parsed once, however many rules use it.
    fn constant_patterns(
        &mut self,
        kind: PatternKind,
        texts: Value,
        subject: &Expr,
    ) -> Result<Patterns, ConstantPatternError> {
        let Value::List(items) = &texts else {
            return self.parse_patterns(kind, texts.items(), subject);
        };

        let address = items.as_ptr().addr();
        let key = PatternListKey { address, kind, subject_is_host: subject.is_host() };
        if let Some((_, patterns)) = self.caches.patterns.get(&key) {
            return Ok(patterns.clone());
        }

        let patterns = self.parse_patterns(kind, items, subject)?;
        self.caches.patterns.insert(key, (texts, patterns.clone()));
        Ok(patterns)
    }

    fn parse_patterns(
        &mut self,
        kind: PatternKind,
        values: &[Value],
        subject: &Expr,
    ) -> Result<Patterns, ConstantPatternError> {
        let texts = || values.iter().filter_map(Value::as_str);
        let is_folder = matches!(kind, PatternKind::Folder | PatternKind::ResolvedFolder);

        if is_folder && let Some(glob) = texts().find(|text| text.contains('*')) {
            return Err(ConstantPatternError::GlobAsFolder(glob.to_owned()));
        }
        if kind == PatternKind::Domain {
            let domains = texts().map(parse_host).collect::<Result<_, _>>()?;
            return Ok(Patterns::Domains(sort_if_long(domains)));
        }
        if subject.is_host()
            && let Some(glob) = texts().find(|text| !text.is_ascii() || text.contains('/'))
        {
            return Err(ConstantPatternError::MatchesNoHost(glob.to_owned()));
        }
        if is_folder && texts().all(|text| text.starts_with('/')) {
            let folders = texts().map(|text| Value::Text(path::join("/", text)));
            return Ok(Patterns::Folders(sort_if_long(folders.collect())));
        }

        let anchored = matches!(kind, PatternKind::TextGlob { .. })
            || texts().all(|text| text.starts_with('/') || text.starts_with("**"));
        let patterns =
            texts().map(|text| self.parse_pattern(kind, text)).collect::<Result<_, _>>()?;
        Ok(Patterns::Fixed { patterns, anchored })
    }

    /// Parses one pattern, and counts the copies that its braces expand to: `{a,b}/{c,d}` has four
    /// alternatives, of which three are copies.
    fn parse_pattern(
        &mut self,
        kind: PatternKind,
        text: &str,
    ) -> Result<Pattern, ConstantPatternError> {
        /// A rough size for a parsed alternative, apart from its text.
        const BYTES_PER_ALTERNATIVE: usize = 256;

        let pattern = kind.parse_pattern(text)?;
        let copies = pattern.alternative_count() - 1;
        self.copied_bytes += copies * (text.len() + BYTES_PER_ALTERNATIVE);

        if copies > 0 && self.has_copied_too_much() {
            return Err(ConstantPatternError::TooManyAlternatives);
        }
        Ok(pattern)
    }
}

/// How the operator reads its patterns, or `None` if it does not apply to the subject's type.
fn pattern_kind(
    operator: BinaryOperator,
    subject: &TypedExpr,
    pattern_type: &Type,
) -> Option<PatternKind> {
    // Letter case never matters in a host.
    let ignore_case = operator == BinaryOperator::IMatches || subject.expr.is_host();

    match (operator, &subject.ty) {
        (BinaryOperator::Inside, Type::Path) => Some(PatternKind::FolderGlob),
        (BinaryOperator::Under, Type::Path) if *pattern_type == Type::Path => {
            Some(PatternKind::ResolvedFolder)
        }
        (BinaryOperator::Under, Type::Path) => Some(PatternKind::Folder),
        (BinaryOperator::Under, Type::Text) => Some(PatternKind::Domain),
        (BinaryOperator::Inside | BinaryOperator::Under, _) => None,
        (_, Type::Path) => Some(PatternKind::PathGlob { ignore_case }),
        (_, Type::Text | Type::Url) => Some(PatternKind::TextGlob { ignore_case }),
        _ => None,
    }
}

/// Sorts a list of folders or domains that is long enough for the evaluator to search by halves.
fn sort_if_long(mut texts: Arc<[Value]>) -> Arc<[Value]> {
    if texts.len() > Patterns::MAX_UNSORTED {
        Arc::make_mut(&mut texts).sort_unstable_by(|a, b| a.as_str().cmp(&b.as_str()));
    }
    texts
}

/// Parses a host or a domain, and returns it in the canonical spelling that a URL's host has.
pub(super) fn parse_host(text: &str) -> Result<Value, ConstantPatternError> {
    if text.starts_with(['/', '~']) {
        return Err(ConstantPatternError::FolderAsHost(text.to_owned()));
    }
    host::parse(text)
        .map(Value::text)
        .ok_or_else(|| ConstantPatternError::NotAHost(text.to_owned()))
}
