//! `matches`, `imatches` and `under`, on one text or on all the paths that a part stands for.

use std::borrow::Cow;

use super::expr::fold;
use super::oracle::Oracle;
use super::{Fault, Scope};
use crate::parts::Extent;
use crate::policy::{Expr, Field, Matcher, Patterns, Read, domains};
use crate::value::pattern::{Pattern, Subject};
use crate::value::{Text, Truth, Value, path};

impl<'a, O: Oracle> Scope<'a, O> {
    /// The truth of `whole`, which matches `subject` against `patterns`.
    #[inline(never)]
    pub(super) fn matches(
        &self,
        whole: &Expr,
        subject: &Expr,
        patterns: &Patterns,
    ) -> Result<Truth, Fault> {
        match (self.at_hand(subject), patterns) {
            (Some(Value::Text(text)), Patterns::Folders(folders)) => Ok(in_folders(text, folders)),
            _ => self.matches_in_general(whole, subject, patterns),
        }
    }

    #[inline(never)]
    fn matches_in_general(
        &self,
        whole: &Expr,
        subject: &Expr,
        patterns: &Patterns,
    ) -> Result<Truth, Fault> {
        if let Some((folder, extent)) = self.extent(subject) {
            let (folder, bases) = (Subject::new(folder), self.bases());
            return self
                .any_pattern(patterns, |pattern| Ok(extent.relation(&folder, pattern, bases)));
        }
        let subject = self.value(subject)?;
        let Some(text) = subject.as_str() else { return self.unknown_match(whole, patterns) };
        let any_computed = |items: &Expr, test: fn(&str, &str) -> bool| match &*self.value(items)? {
            Value::Unknown => Ok(Truth::Unknown),
            items => Ok(any_of(text, self.walk(items.items())?, test)),
        };
        match patterns {
            Patterns::Folders(folders) => Ok(in_folders(text, folders)),
            Patterns::Domains(domains) => Ok(in_domains(text, domains)),
            Patterns::Computed(Matcher::ResolvedFolder, folders) => {
                any_computed(folders, path::is_under)
            }
            Patterns::Computed(Matcher::Domain, domains) => any_computed(domains, is_in_domain),
            _ => {
                let (text, bases) = (Subject::new(text), self.bases());
                match self.any_pattern(patterns, |pattern| Ok(pattern.matches(&text, bases)))? {
                    Truth::Unknown => self.oracle.fault(Fault::NoBase).map(|()| Truth::Unknown),
                    known => Ok(known),
                }
            }
        }
    }

    #[cold]
    fn unknown_match(&self, whole: &Expr, patterns: &Patterns) -> Result<Truth, Fault> {
        self.doubt(whole);
        let is_empty = match patterns {
            Patterns::Folders(items) | Patterns::Domains(items) => items.is_empty(),
            Patterns::Fixed { patterns, .. } => patterns.is_empty(),
            Patterns::Computed(_, patterns) => self.value(patterns)?.items().is_empty(),
        };
        Ok(if is_empty { Truth::False } else { Truth::Unknown })
    }

    /// The folder and the extent of the part, if `subject` is its `path` and it stands for many.
    #[inline]
    fn extent(&self, subject: &Expr) -> Option<(&'a str, &'a Extent)> {
        let part = self.part?;
        let extent = part
            .extent
            .as_deref()
            .filter(|_| matches!(subject, Expr::Read(Read::Part(Field::Path))))?;
        Some((part.subject.as_str()?, extent))
    }

    fn any_pattern(
        &self,
        patterns: &Patterns,
        mut test: impl FnMut(&Pattern) -> Result<Truth, Fault>,
    ) -> Result<Truth, Fault> {
        let (matcher, texts) = match patterns {
            Patterns::Fixed { patterns, .. } => return fold(patterns, Truth::True, test),
            Patterns::Folders(texts) | Patterns::Domains(texts) => {
                (Matcher::Folder, Cow::Owned(Value::List(texts.clone())))
            }
            Patterns::Computed(matcher, texts) => (*matcher, self.value(texts)?),
        };
        fold(self.walk(texts.items())?, Truth::True, |text| {
            match text.as_str().map(|text| matcher.pattern(text)) {
                Some(Ok(pattern)) => test(&pattern),
                _ => self.oracle.fault(Fault::BadPattern).map(|()| Truth::Unknown),
            }
        })
    }

    /// Whether a runtime has listed the part's paths, and `condition` is false of each.
    #[cold]
    pub(super) fn fails_of_every_listed_path(&self, condition: &Expr) -> bool {
        let Some(part) = self.part else { return false };
        let members = part.extent.as_ref().and_then(|extent| extent.members.as_deref());
        let fails =
            |path: &Text| self.on(&part.at(path.clone())).truth(condition) == Ok(Truth::False);
        members.is_some_and(|members| members.iter().all(fails))
    }

    /// Whether `condition` holds of a path of the part's extent that is named outright: by one of
    /// the condition's own patterns, as `~/.ssh/**` names one within a recursive read of `~`, or
    /// by the part itself, as the folder that it starts from or as the plainest match of its glob.
    #[cold]
    pub(super) fn holds_of_named_path(&self, condition: &Expr) -> bool {
        let Some(part) = self.part else { return false };
        let own = part.subject.as_str().zip(part.extent.as_deref());
        let sample = |filler| own.and_then(|(folder, extent)| extent.sample(folder, filler));
        let mut named: Vec<Text> = ["", "_"].into_iter().filter_map(sample).collect();
        condition.any(&mut |expr| {
            if let Expr::Match(subject, patterns) = expr
                && let Some((folder, extent)) = self.extent(subject)
            {
                // A pattern that can't be evaluated here names nothing.
                let _ = self.any_pattern(patterns, |pattern| {
                    named.extend(extent.witness(folder, pattern, self.bases()));
                    Ok(Truth::False)
                });
            }
            false
        });
        named.into_iter().any(|path| self.on(&part.at(path)).truth(condition) == Ok(Truth::True))
    }
}

#[inline]
fn in_folders(path: &str, folders: &[Value]) -> Truth {
    if folders.len() <= Patterns::LONGEST_SCAN {
        return any_of(path, folders, path::is_under);
    }
    let ancestors = path.match_indices('/').map(|(end, _)| &path[..end.max(1)]);
    let is_listed = |folder| folders.binary_search_by(|it| it.as_str().cmp(&Some(folder))).is_ok();
    ancestors.chain([path]).any(is_listed).into()
}

fn in_domains(host: &str, listed: &[Value]) -> Truth {
    if listed.len() <= Patterns::LONGEST_SCAN {
        return any_of(host, listed, is_in_domain);
    }
    let is_listed = |domain: &str| {
        let lower_case = || domain.bytes().map(|byte| byte.to_ascii_lowercase());
        listed
            .binary_search_by(|it| it.as_str().unwrap_or_default().bytes().cmp(lower_case()))
            .is_ok()
    };
    domains(host.trim_end_matches('.')).any(is_listed).into()
}

#[inline]
fn any_of(text: &str, items: &[Value], test: impl Fn(&str, &str) -> bool) -> Truth {
    Truth::from(items.iter().filter_map(Value::as_str).any(|item| test(text, item)))
}

fn is_in_domain(host: &str, domain: &str) -> bool {
    let domain = domain.trim_end_matches('.');
    domains(host.trim_end_matches('.')).any(|suffix| suffix.eq_ignore_ascii_case(domain))
}
