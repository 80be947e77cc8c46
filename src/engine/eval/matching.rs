//! Evaluates `matches`, `imatches`, `under` and `inside`, which test a *subject* against patterns,
//! folders or domains.
//!
//! The subject is usually one text. But a part of a call may stand for many paths, as a recursive
//! read or a glob does. The set of those paths is the part's *extent*. A match on an extent is true
//! if all its paths match, false if none can, and otherwise unknown.

use std::borrow::Cow;

use super::decision::EvalError;
use super::operators::short_circuit;
use super::oracle::Oracle;
use super::scope::EvalScope;
use crate::base::value::pattern::{MatchInput, Pattern};
use crate::base::value::{Text, Truth, Value, host, path};
use crate::engine::parts::Extent;
use crate::engine::policy::{Expr, ExprInput, Field, PatternKind, Patterns};

impl<'a, O: Oracle> EvalScope<'a, O> {
    /// The truth of `match_expr`, whose operands are `subject` and `patterns`.
    #[inline(never)]
    pub(super) fn match_truth(
        &self,
        match_expr: &Expr,
        subject: &Expr,
        patterns: &Patterns,
    ) -> Result<Truth, EvalError> {
        // The commonest case, `path under "/folder"`, avoids the general one's large stack frame.
        match (self.stored_value(subject), patterns) {
            (Some(Value::Text(path)), Patterns::Folders(folders)) => {
                Ok(is_under_any_folder(path, folders).into())
            }
            _ => self.general_match_truth(match_expr, subject, patterns),
        }
    }

    #[inline(never)]
    fn general_match_truth(
        &self,
        match_expr: &Expr,
        subject: &Expr,
        patterns: &Patterns,
    ) -> Result<Truth, EvalError> {
        if let Some((folder, extent)) = self.subject_extent(subject) {
            let folder = MatchInput::new(folder);
            let bases = self.base_dirs();
            return self
                .any_pattern(patterns, |pattern| Ok(extent.matched_by(&folder, pattern, bases)));
        }

        let value = self.value(subject)?;
        let Some(text) = value.as_str() else {
            return self.match_unknown_subject(match_expr, patterns);
        };

        match patterns {
            Patterns::Folders(folders) => Ok(is_under_any_folder(text, folders).into()),
            Patterns::Computed(PatternKind::ResolvedFolder, folders) => {
                self.any_text(folders, |folder| Ok(path::is_under(text, folder).into()))
            }
            Patterns::Computed(PatternKind::Host, hosts) => self.any_text(hosts, |written| {
                Ok(host::parse(written).is_some_and(|host| host == text).into())
            }),
            Patterns::Domains(domains) => {
                self.test_host(subject, text, |host| Ok(is_under_any_domain(host, domains).into()))
            }
            Patterns::Computed(PatternKind::Domain, domains) => {
                self.test_host(subject, text, |host| {
                    self.mark_if_fallible(match_expr);
                    self.match_computed_domains(host, domains)
                })
            }
            _ => self.match_globs(text, patterns),
        }
    }

    fn match_computed_domains(&self, host: &str, domains: &Expr) -> Result<Truth, EvalError> {
        self.any_text(domains, |written| match host::parse(written) {
            Some(domain) => Ok(host::is_under(host, &domain).into()),
            None if written.is_empty() => Ok(Truth::False),
            None => self.raise_unknown(EvalError::BadPattern),
        })
    }

    fn match_globs(&self, text: &str, patterns: &Patterns) -> Result<Truth, EvalError> {
        let input = MatchInput::new(text);
        let bases = self.base_dirs();

        match self.any_pattern(patterns, |pattern| Ok(pattern.matches(&input, bases)))? {
            // The text is known, so some pattern must start from a folder that is not.
            Truth::Unknown => self.raise_unknown(EvalError::NoBase),
            truth => Ok(truth),
        }
    }

    /// An unknown subject may match, unless there is nothing to match it against.
    #[cold]
    fn match_unknown_subject(
        &self,
        match_expr: &Expr,
        patterns: &Patterns,
    ) -> Result<Truth, EvalError> {
        self.mark_if_fallible(match_expr);

        let has_no_patterns = match patterns {
            Patterns::Folders(items) | Patterns::Domains(items) => items.is_empty(),
            Patterns::Fixed { patterns, .. } => patterns.is_empty(),
            Patterns::Computed(_, patterns) => self.value(patterns)?.items().is_empty(),
        };
        Ok(if has_no_patterns { Truth::False } else { Truth::Unknown })
    }

    /// Applies `test` to the host that `text` names. `text` is the value of `subject`.
    #[inline]
    fn test_host(
        &self,
        subject: &Expr,
        text: &str,
        test: impl FnOnce(&str) -> Result<Truth, EvalError>,
    ) -> Result<Truth, EvalError> {
        // The host of a URL has been parsed already.
        let parsed = if subject.is_host() { Some(Cow::Borrowed(text)) } else { host::parse(text) };
        match parsed {
            Some(host) => test(&host),
            None => self.raise_unknown(EvalError::NoHost),
        }
    }

    /// Whether `test` holds for any of `texts`, whose value is one text or a list of them.
    fn any_text(
        &self,
        texts: &Expr,
        test: impl Fn(&str) -> Result<Truth, EvalError>,
    ) -> Result<Truth, EvalError> {
        let texts = self.value(texts)?;
        if texts.is_unknown() {
            return Ok(Truth::Unknown);
        }

        self.charge_for_walk(texts.items())?;
        short_circuit(texts.items(), Truth::True, |item| match item.as_str() {
            Some(text) => test(text),
            None => Ok(Truth::False),
        })
    }

    /// Whether `test` holds for any of `patterns`. Those that are held as text are compiled here.
    fn any_pattern(
        &self,
        patterns: &Patterns,
        mut test: impl FnMut(&Pattern) -> Result<Truth, EvalError>,
    ) -> Result<Truth, EvalError> {
        let (matcher, texts) = match patterns {
            Patterns::Fixed { patterns, .. } => return short_circuit(patterns, Truth::True, test),
            Patterns::Folders(texts) | Patterns::Domains(texts) => {
                (PatternKind::Folder, Cow::Owned(Value::List(texts.clone().into())))
            }
            Patterns::Computed(matcher, texts) => (*matcher, self.value(texts)?),
        };

        self.charge_for_walk(texts.items())?;
        short_circuit(texts.items(), Truth::True, |item| {
            match item.as_str().map(|text| matcher.parse_pattern(text)) {
                Some(Ok(pattern)) => test(&pattern),
                _ => self.raise_unknown(EvalError::BadPattern),
            }
        })
    }

    /// Raises `error`. An analysis then goes on with the match unknown.
    fn raise_unknown(&self, error: EvalError) -> Result<Truth, EvalError> {
        self.oracle.raise(error)?;
        Ok(Truth::Unknown)
    }

    /// The part's folder and its extent, if `subject` is `path` and the part stands for many paths.
    #[inline]
    fn subject_extent(&self, subject: &Expr) -> Option<(&'a str, &'a Extent)> {
        let part = self.part?;
        let extent = part.extent.as_deref()?;
        if !matches!(subject, Expr::Read(ExprInput::Part(Field::Path))) {
            return None;
        }
        Some((part.subject.as_str()?, extent))
    }

    /// Whether the paths in the part's extent have been listed from the disk, and `condition` is
    /// false for each of them.
    #[cold]
    pub(super) fn is_false_for_every_listed_path(&self, condition: &Expr) -> bool {
        let Some(part) = self.part else { return false };
        let Some(extent) = &part.extent else { return false };
        let Some(listed_paths) = extent.existing_paths.as_deref() else { return false };

        listed_paths.iter().all(|path| {
            self.with_part(&part.narrowed_to(path.clone())).truth(condition) == Ok(Truth::False)
        })
    }

    /// Whether `condition` is true for a path in the part's extent that is named outright.
    ///
    /// The part names the folder that it starts from, or the simplest matches of its glob. A
    /// pattern in the condition can name a path too: `~/.ssh/**` names one within a recursive read
    /// of `~`. In contrast, `**/.env` names none, since it only describes files that might be
    /// there.
    #[cold]
    pub(super) fn is_true_for_a_named_path(&self, condition: &Expr) -> bool {
        let Some(part) = self.part else { return false };

        let mut named_paths: Vec<Text> = Vec::new();
        if let Some(folder) = part.subject.as_str()
            && let Some(extent) = &part.extent
        {
            for wildcard_filler in ["", "_"] {
                named_paths.extend(extent.sample(folder, wildcard_filler));
            }
        }

        // Both closures return false, so that every expression and every pattern is visited.
        condition.any(&mut |expr| {
            if let Expr::Match(subject, patterns) = expr
                && let Some((folder, extent)) = self.subject_extent(subject)
            {
                // A pattern that can't be evaluated here names nothing.
                let _ = self.any_pattern(patterns, |pattern| {
                    named_paths.extend(extent.path_named_by(folder, pattern, self.base_dirs()));
                    Ok(Truth::False)
                });
            }
            false
        });

        named_paths
            .into_iter()
            .any(|path| self.with_part(&part.narrowed_to(path)).truth(condition) == Ok(Truth::True))
    }
}

/// A short list of folders is scanned. A long one has been sorted by the compiler, so each ancestor
/// of `path` is looked up in it.
#[inline]
fn is_under_any_folder(path: &str, folders: &[Value]) -> bool {
    if folders.len() <= Patterns::MAX_UNSORTED {
        return texts_of(folders).any(|folder| path::is_under(path, folder));
    }

    // The first ancestor is the root, which keeps its slash.
    let ancestors = path.match_indices('/').map(|(slash, _)| &path[..slash.max(1)]);
    ancestors.chain([path]).any(|folder| is_in_sorted_list(folder, folders))
}

/// Like [`is_under_any_folder`], for a host and its parent domains.
fn is_under_any_domain(host: &str, domains: &[Value]) -> bool {
    if domains.len() <= Patterns::MAX_UNSORTED {
        return texts_of(domains).any(|domain| host::is_under(host, domain));
    }
    host::domains(host).any(|domain| is_in_sorted_list(domain, domains))
}

fn is_in_sorted_list(text: &str, sorted: &[Value]) -> bool {
    sorted.binary_search_by(|item| item.as_str().cmp(&Some(text))).is_ok()
}

#[inline]
fn texts_of(values: &[Value]) -> impl Iterator<Item = &str> {
    values.iter().filter_map(Value::as_str)
}
