//! Scores for a described service or action, by the rules of ControlOps (Stack Research).
//!
//! Every word, weight and threshold comes from `policies/std/risk.toml`.

mod blast;
mod input;
mod kill_path;
mod lexicon;
mod permission;
mod resilience;
mod scope;
mod settings;
pub(crate) mod words;

use compact_str::ToCompactString;

use crate::base::diagnostic::{Diagnostics, Source};
use crate::topology::labels;

pub use blast::{BlastRadius, Damage, Factors, Speed};
pub(crate) use blast::{Dependencies, Profile};
pub use input::{PipelineStage, StageError, documents};
pub use kill_path::{KillPathScore, Readiness, Recency};
pub use resilience::{Resilience, ResilienceVerdict, ServiceAudit};
pub use scope::{ActionClass, ActionScope, ProposedAction, Scores};

use lexicon::{Lexicon, Lists};
use settings::Settings;
use words::Phrases;

/// Scores services and actions. Build one and share it: it holds the compiled word lists.
///
/// ```
/// use opgate::risk::{Audit, Scorer};
///
/// let service = br#"{"service_name": "mailer", "permissions": ["mail-admin"]}"#;
/// let ServiceAudit::Ok(report) = Scorer::standard().audit(service, jiff::civil::date(2027, 1, 1)) else {
///     panic!("the description is valid");
/// };
/// assert_eq!(report.blast_radius.risk_score, 8);
/// ```
#[derive(Debug)]
pub struct Scorer {
    settings: Settings,
    lexicon: Lexicon,
    lists: NamedLists,
    placeholders: Phrases,
    no_limit: Phrases,
}

/// Where each list of the settings is in the lexicon.
#[derive(Debug)]
struct NamedLists {
    /// Each class of permissions, with its weight.
    classes: Vec<(Lists, u16)>,
    external: Lists,
    limit_families: Lists,
    destructive: Lists,
    mutating: Lists,
    read_only: Lists,
    broad: Lists,
    undo: Lists,
    trail: Lists,
}

impl Scorer {
    /// The scorer of `policies/std/risk.toml`.
    #[expect(clippy::expect_used, reason = "the built-in file is read by every test of scores")]
    pub fn standard() -> Self {
        Self::with_overrides("std/risk.toml", "").expect("the built-in settings are valid")
    }

    /// The standard scorer, changed by the TOML text of a file called `name`.
    pub fn with_overrides(name: &str, toml: &str) -> Result<Self, Diagnostics> {
        let source = Source::new(name, toml);
        let settings = Settings::read(&source)?;
        let mut lexicon = Lexicon::default();
        let mut add = |entries: &[String]| lexicon.add(settings.with_spellings(entries));
        let Settings { permissions, blast, scope, .. } = &settings;
        let classes = permissions.classes.get_ref().values();
        let lists = NamedLists {
            classes: classes.map(|class| (add(&class.words), class.weight)).collect(),
            limit_families: blast.limit_families.get_ref().values().map(|it| add(it)).collect(),
            external: add(&blast.external),
            destructive: add(&scope.action.destructive),
            mutating: add(&scope.action.mutating),
            read_only: add(&scope.action.read_only),
            broad: add(&scope.boundary.broad),
            undo: add(&scope.plan.undo),
            trail: add(&scope.trail.words),
        };
        let placeholders = Phrases::new(&settings.placeholders);
        let no_limit = Phrases::new(&blast.no_limit);
        Ok(Self { settings, lexicon, lists, placeholders, no_limit })
    }

    /// Whether `text` only stands in for an answer, as `TBD`, `n/a` and `-` do.
    pub(crate) fn is_placeholder(&self, text: &str) -> bool {
        words::split(text).next().is_none() || self.placeholders.contains(text)
    }
}

/// A finding that names up to three of `total` things, and counts the rest.
fn naming<'a>(lead: &str, names: impl IntoIterator<Item = &'a str>, total: usize) -> String {
    let mut text = String::with_capacity(128);
    text.push_str(lead);
    let mut shown = 0;
    for name in names.into_iter().take(3) {
        text.push_str(if shown == 0 { ": " } else { ", " });
        text.push_str(name);
        shown += 1;
    }
    if shown > 0 && total > shown {
        text.extend([" and ", &(total - shown).to_compact_string(), " more"]);
    }
    text
}
