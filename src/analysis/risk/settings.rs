//! Reads `risk.toml`, with a user's changes laid over it. That file explains each field.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::ResilienceVerdict;
use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};

const STANDARD: &str = include_str!("../../../policies/std/risk.toml");

/// Of permission classes, and of limit families. With the fixed lists, they fit in 64 bits.
const MOST_LISTS: usize = 24;

/// Declares tables in which an unknown key is an error.
macro_rules! tables {
    ($($name:ident { $($field:ident: $type:ty,)+ })+) => {$(
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $(pub $field: $type,)+
        }
    )+};
}

tables! {
    Settings {
        placeholders: Vec<String>,
        permissions: Permissions,
        blast: Blast,
        kill_path: KillPath,
        resilience: Spanned<Vec<ResilienceRow>>,
        scope: Scope,
        spellings: BTreeMap<String, Vec<String>>,
    }
    Permissions {
        unlisted: u16,
        wildcard: u16,
        notable: u16,
        severe: u16,
        classes: Spanned<BTreeMap<String, PermissionClass>>,
    }
    PermissionClass {
        weight: u16,
        words: Vec<String>,
    }
    Blast {
        external: Vec<String>,
        permissions_cap: u16,
        per_dependency: u16,
        per_external_dependency: u16,
        dependencies_cap: u16,
        per_limit_family: u16,
        credit_cap: u16,
        no_limit: Vec<String>,
        limit_families: Spanned<BTreeMap<String, Vec<String>>>,
        damage: Damage,
        detection: Detection,
        containment: Containment,
    }
    Damage {
        medium: u32,
        high: u32,
        critical: u32,
    }
    Detection {
        moderate: u32,
    }
    Containment {
        moderate: u32,
        moderate_dependencies: usize,
        slow_without_limits: u32,
        slow_dependencies: usize,
    }
    KillPath {
        recent_days: u32,
        partial_coverage: usize,
    }
    ResilienceRow {
        from: u32,
        verdicts: [ResilienceVerdict; 5],
    }
    Scope {
        permissions_cap: u16,
        action: Action,
        boundary: Boundary,
        plan: Plan,
        trail: Trail,
    }
    Action {
        destructive: Vec<String>,
        mutating: Vec<String>,
        read_only: Vec<String>,
        conjunctions: Vec<String>,
        scores: ByClass,
    }
    Boundary {
        broad: Vec<String>,
        broad_score: u16,
        missing_score: u16,
    }
    Plan {
        undo: Vec<String>,
        denied_after: Vec<String>,
        denied_before: Vec<String>,
        vague_scores: ByClass,
        missing_scores: ByClass,
    }
    Trail {
        words: Vec<String>,
        missing_score: u16,
    }
    ByClass {
        destructive: u16,
        mutating: u16,
        read_only: u16,
        unknown: u16,
    }
}

impl Settings {
    /// The standard settings are valid, so whatever is wrong has its place in `overrides`.
    pub fn read(overrides: &Arc<Source>) -> Result<Self, Diagnostics> {
        let invalid = |error: toml::de::Error| {
            fault(overrides, error.span().unwrap_or_default(), error.message())
        };
        let mut table = DeTable::parse(STANDARD).map_err(invalid)?;
        let changes = DeTable::parse(&overrides.text).map_err(invalid)?.into_inner();
        let respelt: Vec<_> = match changes.get("spellings").map(Spanned::get_ref) {
            Some(DeValue::Table(spellings)) => spellings.keys().cloned().collect(),
            _ => Vec::new(),
        };
        overlay(table.get_mut(), changes, false);
        let settings = Self::deserialize(Deserializer::from(table)).map_err(invalid)?;
        settings.check_tables(overrides)?;
        match respelt.iter().find(|entry| settings.entries().all(|it| it != entry.get_ref())) {
            Some(stray) => {
                let message = format!("no list holds `{}`", stray.get_ref());
                let mut error = fault(overrides, stray.span(), &message);
                error.suggest(stray.get_ref(), settings.entries());
                Err(error.into())
            }
            None => Ok(settings),
        }
    }

    /// Each of `entries`, and its other spellings.
    pub fn with_spellings<'a>(&'a self, entries: &'a [String]) -> impl Iterator<Item = &'a str> {
        let others = entries.iter().filter_map(|entry| self.spellings.get(entry.as_str()));
        entries.iter().chain(others.flatten()).map(String::as_str)
    }

    /// The entries of every list that is matched by the word rule.
    fn entries(&self) -> impl Iterator<Item = &str> {
        let Scope { action, boundary, plan, trail, .. } = &self.scope;
        let classes = self.permissions.classes.get_ref().values().map(|class| &class.words);
        classes
            .chain(self.blast.limit_families.get_ref().values())
            .chain([&action.destructive, &action.mutating, &action.read_only])
            .chain([&self.blast.external, &boundary.broad, &plan.undo, &trail.words])
            .flatten()
            .map(String::as_str)
    }

    fn check_tables(&self, source: &Arc<Source>) -> Result<(), Diagnostics> {
        let (classes, families) = (&self.permissions.classes, &self.blast.limit_families);
        for (count, span) in
            [(classes.get_ref().len(), classes.span()), (families.get_ref().len(), families.span())]
        {
            if count > MOST_LISTS {
                return Err(fault(source, span, &format!("more than {MOST_LISTS} lists")).into());
            }
        }
        let rows = self.resilience.get_ref();
        if rows.first().is_none_or(|row| row.from != 0) || !rows.is_sorted_by_key(|row| row.from) {
            let message = "the rows of `resilience` must rise from `from = 0`";
            return Err(fault(source, self.resilience.span(), message).into());
        }
        Ok(())
    }
}

fn fault(source: &Arc<Source>, range: Range<usize>, message: &str) -> Diagnostic {
    Diagnostic::error("invalid-scores", message, SourceSpan::new(source, range))
}

/// Tables merge key by key. Any other value replaces the old one, unless `lists_add`.
fn overlay<'a>(base: &mut DeTable<'a>, changes: DeTable<'a>, lists_add: bool) {
    for (key, change) in changes {
        let span = change.span();
        let value = match (base.remove(&key).map(Spanned::into_inner), change.into_inner()) {
            (Some(DeValue::Table(mut old)), DeValue::Table(new)) => {
                overlay(&mut old, new, key.get_ref() == "spellings");
                DeValue::Table(old)
            }
            (Some(DeValue::Array(old)), DeValue::Array(new)) if lists_add => {
                DeValue::Array(old.into_iter().chain(new).collect())
            }
            (_, new) => new,
        };
        base.insert(key, Spanned::new(span, value));
    }
}
