//! Reads the scorer's settings: `policies/std/risk.toml`, with a user's overrides merged into it.
//!
//! Each struct here mirrors one table of that file, which explains every field. The structs keep
//! the short names of their tables, since serde shows them in its messages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue, Deserializer};

use super::verdict::ResilienceVerdict;
use crate::base::diagnostic::{Diagnostic, Diagnostics, Source, SourceSpan};

const STANDARD_SETTINGS: &str = include_str!("../../../policies/std/risk.toml");

/// The table that gives other spellings for the entries of the word lists.
const SPELLINGS_KEY: &str = "spellings";

/// The limit on permission classes, and on families of limits. Each of those is one word list.
/// Together with the seven fixed lists they must fit in the 64 bits of a `ListSet`.
const MAX_LISTS: usize = 24;

/// Declares structs that serde reads from tables in which an unknown key is an error.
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
    RiskSettings {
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

impl RiskSettings {
    /// Merges `overrides` into the standard settings, and checks the result.
    ///
    /// The standard settings are valid, so every error is reported at a position in `overrides`.
    pub fn load(overrides: &Arc<Source>) -> Result<Self, Diagnostics> {
        let to_diagnostic = |error: toml::de::Error| {
            settings_error(overrides, error.span().unwrap_or_default(), error.message())
        };

        // The files are merged as parsed TOML, which keeps the span of each value for errors.
        let mut table = DeTable::parse(STANDARD_SETTINGS).map_err(to_diagnostic)?;
        let changes = DeTable::parse(&overrides.text).map_err(to_diagnostic)?.into_inner();
        let respelt_entries = match changes.get(SPELLINGS_KEY).map(Spanned::get_ref) {
            Some(DeValue::Table(spellings)) => spellings.keys().cloned().collect(),
            _ => Vec::new(),
        };
        merge_tables(table.get_mut(), changes, ArrayMerge::Replace);

        let settings = Self::deserialize(Deserializer::from(table)).map_err(to_diagnostic)?;
        check_list_count(&settings.permissions.classes, overrides)?;
        check_list_count(&settings.blast.limit_families, overrides)?;
        settings.check_resilience_rows(overrides)?;
        settings.check_spellings(&respelt_entries, overrides)?;
        Ok(settings)
    }

    /// Each of `entries`, followed by their other spellings.
    pub fn with_spellings<'a>(&'a self, entries: &'a [String]) -> impl Iterator<Item = &'a str> {
        let spellings = entries.iter().filter_map(|entry| self.spellings.get(entry.as_str()));
        entries.iter().chain(spellings.flatten()).map(String::as_str)
    }

    /// The entries of all the word lists that go into the lexicon.
    fn all_entries(&self) -> impl Iterator<Item = &str> {
        let Scope { action, boundary, plan, trail, .. } = &self.scope;
        let classes = self.permissions.classes.get_ref().values().map(|class| &class.words);

        classes
            .chain(self.blast.limit_families.get_ref().values())
            .chain([&action.destructive, &action.mutating, &action.read_only])
            .chain([&self.blast.external, &boundary.broad, &plan.undo, &trail.words])
            .flatten()
            .map(String::as_str)
    }

    /// Checks that the rows are in order, and that every score has one.
    fn check_resilience_rows(&self, source: &Arc<Source>) -> Result<(), Diagnostics> {
        let rows = self.resilience.get_ref();
        let starts_at_zero = rows.first().is_some_and(|row| row.from == 0);
        if starts_at_zero && rows.is_sorted_by_key(|row| row.from) {
            return Ok(());
        }

        let message = "the rows of `resilience` must rise from `from = 0`";
        Err(settings_error(source, self.resilience.span(), message).into())
    }

    /// Checks that each entry for which the user gave spellings is in some list. Spellings of any
    /// other word would have no effect.
    fn check_spellings(
        &self,
        respelt_entries: &[Spanned<DeString<'_>>],
        source: &Arc<Source>,
    ) -> Result<(), Diagnostics> {
        for respelt in respelt_entries {
            let word = respelt.get_ref();
            if self.all_entries().any(|entry| entry == word) {
                continue;
            }

            let message = format!("no list holds `{word}`");
            let mut error = settings_error(source, respelt.span(), &message);
            error.suggest(word, self.all_entries());
            return Err(error.into());
        }
        Ok(())
    }
}

fn check_list_count<T>(
    lists: &Spanned<BTreeMap<String, T>>,
    source: &Arc<Source>,
) -> Result<(), Diagnostics> {
    if lists.get_ref().len() > MAX_LISTS {
        let message = format!("more than {MAX_LISTS} lists");
        return Err(settings_error(source, lists.span(), &message).into());
    }
    Ok(())
}

fn settings_error(source: &Arc<Source>, range: Range<usize>, message: &str) -> Diagnostic {
    Diagnostic::error("invalid-scores", message, SourceSpan::new(source, range))
}

/// What an array in the overrides does to the standard array under the same key.
#[derive(Clone, Copy, PartialEq)]
enum ArrayMerge {
    Replace,
    Append,
}

/// Merges `changes` into `base`. Tables merge key by key, and any other value replaces the old one.
/// The exception is the arrays of spellings, which are appended.
fn merge_tables<'a>(base: &mut DeTable<'a>, changes: DeTable<'a>, arrays: ArrayMerge) {
    for (key, change) in changes {
        let span = change.span();
        let old_value = base.remove(&key).map(Spanned::into_inner);

        let merged = match (old_value, change.into_inner()) {
            (Some(DeValue::Table(mut old)), DeValue::Table(new)) => {
                let is_spellings = key.get_ref() == SPELLINGS_KEY;
                let inner_arrays =
                    if is_spellings { ArrayMerge::Append } else { ArrayMerge::Replace };
                merge_tables(&mut old, new, inner_arrays);
                DeValue::Table(old)
            }
            (Some(DeValue::Array(old)), DeValue::Array(new)) if arrays == ArrayMerge::Append => {
                DeValue::Array(old.into_iter().chain(new).collect())
            }
            (_, new) => new,
        };
        base.insert(key, Spanned::new(span, merged));
    }
}
