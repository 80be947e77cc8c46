//! `matches`, `imatches` and `under`, on one text or on all the paths that a part stands for.

use std::borrow::Cow;

use super::expr::fold;
use super::oracle::Oracle;
use super::{EvalError, EvalScope};
use crate::base::value::pattern::{MatchInput, Pattern};
use crate::base::value::{Text, Truth, Value, host, path};
use crate::engine::parts::Extent;
use crate::engine::policy::{Expr, Field, Matcher, Patterns, Read};

impl<'a, O: Oracle> EvalScope<'a, O> {
    /// The truth of `whole`, which matches `subject` against `patterns`.
    #[inline(never)]
    pub(super) fn matches(
        &self,
        whole: &Expr,
        subject: &Expr,
        patterns: &Patterns,
    ) -> Result<Truth, EvalError> {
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
    ) -> Result<Truth, EvalError> {
        if let Some((folder, extent)) = self.extent(subject) {
            let (folder, bases) = (MatchInput::new(folder), self.bases());
            return self
                .any_pattern(patterns, |pattern| Ok(extent.relation(&folder, pattern, bases)));
        }
        let value = self.value(subject)?;
        let Some(text) = value.as_str() else { return self.unknown_match(whole, patterns) };
        match patterns {
            Patterns::Folders(folders) => Ok(in_folders(text, folders)),
            Patterns::Computed(Matcher::ResolvedFolder, folders) => {
                self.any_text(folders, |folder| Ok(path::is_under(text, folder).into()))
            }
            Patterns::Computed(Matcher::Host, hosts) => self.any_text(hosts, |other| {
                Ok(host::parse(other).is_some_and(|other| other == text).into())
            }),
            Patterns::Domains(domains) => {
                self.of_host(subject, text, |host| Ok(in_domains(host, domains)))
            }
            Patterns::Computed(Matcher::Domain, domains) => self.of_host(subject, text, |host| {
                self.doubt(whole);
                self.any_text(domains, |domain| match host::parse(domain) {
                    Some(domain) => Ok(host::is_under(host, &domain).into()),
                    None if domain.is_empty() => Ok(Truth::False),
                    None => self.oracle.fault(EvalError::BadPattern).map(|()| Truth::Unknown),
                })
            }),
            _ => {
                let (text, bases) = (MatchInput::new(text), self.bases());
                match self.any_pattern(patterns, |pattern| Ok(pattern.matches(&text, bases)))? {
                    Truth::Unknown => self.oracle.fault(EvalError::NoBase).map(|()| Truth::Unknown),
                    known => Ok(known),
                }
            }
        }
    }

    /// `test` of the host that `text`, the value of `subject`, names.
    #[inline]
    fn of_host(
        &self,
        subject: &Expr,
        text: &str,
        test: impl FnOnce(&str) -> Result<Truth, EvalError>,
    ) -> Result<Truth, EvalError> {
        match if subject.is_host() { Some(Cow::Borrowed(text)) } else { host::parse(text) } {
            Some(host) => test(&host),
            None => self.oracle.fault(EvalError::NoHost).map(|()| Truth::Unknown),
        }
    }

    /// `or` of `test` over a text or a list of them.
    fn any_text(
        &self,
        texts: &Expr,
        test: impl Fn(&str) -> Result<Truth, EvalError>,
    ) -> Result<Truth, EvalError> {
        match &*self.value(texts)? {
            Value::Unknown => Ok(Truth::Unknown),
            texts => fold(self.walk(texts.items())?, Truth::True, |text| {
                text.as_str().map_or(Ok(Truth::False), &test)
            }),
        }
    }

    #[cold]
    fn unknown_match(&self, whole: &Expr, patterns: &Patterns) -> Result<Truth, EvalError> {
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
        mut test: impl FnMut(&Pattern) -> Result<Truth, EvalError>,
    ) -> Result<Truth, EvalError> {
        let (matcher, texts) = match patterns {
            Patterns::Fixed { patterns, .. } => return fold(patterns, Truth::True, test),
            Patterns::Folders(texts) | Patterns::Domains(texts) => {
                (Matcher::Folder, Cow::Owned(Value::List(texts.clone().into())))
            }
            Patterns::Computed(matcher, texts) => (*matcher, self.value(texts)?),
        };
        fold(self.walk(texts.items())?, Truth::True, |text| {
            match text.as_str().map(|text| matcher.pattern(text)) {
                Some(Ok(pattern)) => test(&pattern),
                _ => self.oracle.fault(EvalError::BadPattern).map(|()| Truth::Unknown),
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
    ancestors.chain([path]).any(|folder| is_listed(folder, folders)).into()
}

fn in_domains(host: &str, listed: &[Value]) -> Truth {
    if listed.len() <= Patterns::LONGEST_SCAN {
        return any_of(host, listed, host::is_under);
    }
    host::domains(host).any(|domain| is_listed(domain, listed)).into()
}

fn is_listed(text: &str, sorted: &[Value]) -> bool {
    sorted.binary_search_by(|it| it.as_str().cmp(&Some(text))).is_ok()
}

#[inline]
fn any_of(text: &str, items: &[Value], test: impl Fn(&str, &str) -> bool) -> Truth {
    Truth::from(items.iter().filter_map(Value::as_str).any(|item| test(text, item)))
}
