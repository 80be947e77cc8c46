//! Works out under which texts the index can store a rule.
//!
//! The condition `program in ["rm", "mv"] and recursive` cannot hold unless `program` is one of two
//! texts. The rule can be stored under those two, and skipped for every other program.

use smallvec::SmallVec;

use crate::base::value::Value;
use crate::engine::policy::{Comparison, Expr, ExprInput, Patterns};

/// A rule with more texts than this is not put in a table. Many rules may share one long list, and
/// the table would hold a copy of it for each of them.
const MAX_TEXTS: usize = 64;

/// The input that a table is looked up by, and how that input relates to the table's texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LookupKey {
    pub input: ExprInput,
    pub kind: LookupKind,
}

/// How an input relates to one of a table's texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum LookupKind {
    /// The input equals the text.
    Exact,
    /// The input is that folder, or a path below it.
    Folder,
    /// The input is that domain, or a host within it.
    Domain,
}

/// A condition cannot hold unless the key's input fits one of these texts.
pub(super) struct RequiredTexts<'a> {
    pub key: LookupKey,
    pub texts: TextList<'a>,
}

type TextList<'a> = SmallVec<[&'a str; 2]>;

/// The most selective requirement among the operands of the condition's top-level `and`.
pub(super) fn required_texts(condition: &Expr) -> Option<RequiredTexts<'_>> {
    let conjuncts = condition.conjuncts();

    // Skipping a rule must not hide an error that evaluating it would give, so only the conjuncts
    // before the first one that can fail are of use. A match on domains is of use itself: it fails
    // only for text that is not a host, and the index skips no rule for such text.
    let usable = match conjuncts.iter().position(Expr::can_fail) {
        None => conjuncts,
        Some(first) if matches!(conjuncts[first], Expr::Match(_, Patterns::Domains(_))) => {
            &conjuncts[..=first]
        }
        Some(first) => &conjuncts[..first],
    };

    // Folders and domains are preferred to exact texts, and then short lists to long ones.
    usable
        .iter()
        .filter_map(required_by_conjunct)
        .min_by_key(|required| (required.key.kind == LookupKind::Exact, required.texts.len()))
}

fn required_by_conjunct(conjunct: &Expr) -> Option<RequiredTexts<'_>> {
    match conjunct {
        Expr::CompareToConst(input, Comparison::Equal, value) => {
            RequiredTexts::new(*input, LookupKind::Exact, texts_of([value])?)
        }
        Expr::InSet(subject, set) => {
            RequiredTexts::new(as_input(subject)?, LookupKind::Exact, texts_of(&**set)?)
        }
        Expr::In(operands) => {
            let [subject, Expr::Const(list)] = &**operands else { return None };
            RequiredTexts::new(as_input(subject)?, LookupKind::Exact, texts_of(list.items())?)
        }
        Expr::Match(subject, patterns) => required_by_match(as_input(subject)?, patterns),
        _ => None,
    }
}

fn required_by_match(input: ExprInput, patterns: &Patterns) -> Option<RequiredTexts<'_>> {
    match patterns {
        Patterns::Domains(domains) => {
            RequiredTexts::new(input, LookupKind::Domain, texts_of(&**domains)?)
        }
        Patterns::Folders(folders) => {
            // Every path is under the root, and a look-up never asks for it.
            let folders = texts_of(&**folders).filter(|folders| !folders.contains(&"/"))?;
            RequiredTexts::new(input, LookupKind::Folder, folders)
        }
        // The glob `/srv/app/*.rs` matches nothing outside its literal folder, `/srv/app`.
        Patterns::Fixed { patterns, .. } => {
            let folders =
                patterns.iter().take(MAX_TEXTS + 1).map(|pattern| pattern.literal_folder());
            RequiredTexts::new(input, LookupKind::Folder, folders.collect::<Option<_>>()?)
        }
        Patterns::Computed(..) => None,
    }
}

impl<'a> RequiredTexts<'a> {
    /// Returns `None` if there are too many texts.
    fn new(input: ExprInput, kind: LookupKind, texts: TextList<'a>) -> Option<Self> {
        if texts.len() > MAX_TEXTS {
            return None;
        }
        Some(Self { key: LookupKey { input, kind }, texts })
    }
}

/// The input that `expr` reads, if it does nothing else.
fn as_input(expr: &Expr) -> Option<ExprInput> {
    if let Expr::Read(input) = expr { Some(*input) } else { None }
}

/// The values as texts, or `None` if one is no text. It stops once there are too many.
fn texts_of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<TextList<'a>> {
    values.into_iter().take(MAX_TEXTS + 1).map(Value::as_str).collect()
}
