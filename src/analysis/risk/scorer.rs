//! The [`Scorer`], which holds the settings and their compiled word lists. The modules beside this
//! one add its methods for each kind of score.

use super::lexicon::{Lexicon, ListSet};
use super::settings::RiskSettings;
use super::words::{self, PhraseSet};
use crate::base::diagnostic::{Diagnostics, Source};

/// Scores services and actions. Building one compiles its word lists, so build one and share it.
///
/// ```
/// use opgate::risk::{Scorer, ServiceAudit};
///
/// let service = br#"{"service_name": "mailer", "permissions": ["mail-admin"]}"#;
/// let today = jiff::civil::date(2027, 1, 1);
/// let ServiceAudit::Ok(report) = Scorer::standard().audit(service, today) else {
///     panic!("the description is valid");
/// };
/// assert_eq!(report.blast_radius.risk_score, 8);
/// ```
#[derive(Debug)]
pub struct Scorer {
    pub(super) settings: RiskSettings,
    /// All the word lists of the settings, in one index.
    pub(super) lexicon: Lexicon,
    pub(super) lists: WordLists,
    /// Texts that only stand in for an answer, such as `TBD`.
    placeholders: PhraseSet,
    /// Values that make a limit no limit, such as `unlimited`.
    no_limit: PhraseSet,
}

/// Says which of the lexicon's lists is which list of the settings.
#[derive(Debug)]
pub(super) struct WordLists {
    pub permission_classes: Vec<WeightedList>,
    /// Words for something outside the organisation.
    pub external: ListSet,
    /// One list for each family of resource limits, such as rate or budget.
    pub limit_families: ListSet,
    /// Verbs of destructive actions.
    pub destructive: ListSet,
    /// Verbs of actions that change something.
    pub mutating: ListSet,
    /// Verbs of actions that only read.
    pub read_only: ListSet,
    /// Words that make an action's boundary broad, such as `all`.
    pub broad: ListSet,
    /// Words for a way to undo an action, such as `rollback`.
    pub undo: ListSet,
    /// Words for a permission that keeps an audit trail.
    pub audit_trail: ListSet,
}

/// The words of one class of permissions, and what a permission in that class weighs.
#[derive(Debug)]
pub(super) struct WeightedList {
    pub list: ListSet,
    pub weight: u16,
}

impl Scorer {
    /// The scorer of `policies/std/risk.toml`.
    #[expect(clippy::expect_used, reason = "the built-in file is read by every test of scores")]
    pub fn standard() -> Self {
        Self::with_overrides("std/risk.toml", "").expect("the built-in settings are valid")
    }

    /// The standard scorer, changed by the TOML text of a file called `name`.
    pub fn with_overrides(name: &str, toml: &str) -> Result<Self, Diagnostics> {
        let settings = RiskSettings::load(&Source::new(name, toml))?;

        let mut lexicon = Lexicon::default();
        let lists = WordLists::add_to_lexicon(&settings, &mut lexicon);
        let placeholders = PhraseSet::new(&settings.placeholders);
        let no_limit = PhraseSet::new(&settings.blast.no_limit);

        Ok(Self { settings, lexicon, lists, placeholders, no_limit })
    }

    /// Whether `text` only stands in for an answer, as `TBD`, `n/a` and `-` do.
    pub(crate) fn is_placeholder(&self, text: &str) -> bool {
        let has_no_words = words::split(text).next().is_none();
        has_no_words || self.placeholders.contains(text)
    }

    /// Whether a limit with this value limits anything. `unlimited` and `TBD` don't.
    pub(crate) fn is_real_limit(&self, value: &str) -> bool {
        !self.is_placeholder(value) && !self.no_limit.contains(value)
    }
}

impl WordLists {
    /// Adds each word list of `settings` to `lexicon`, with its other spellings.
    fn add_to_lexicon(settings: &RiskSettings, lexicon: &mut Lexicon) -> Self {
        let mut add = |entries: &[String]| lexicon.add_list(settings.with_spellings(entries));
        let classes = settings.permissions.classes.get_ref().values();
        let families = settings.blast.limit_families.get_ref().values();
        let scope = &settings.scope;

        Self {
            permission_classes: classes
                .map(|class| WeightedList { list: add(&class.words), weight: class.weight })
                .collect(),
            limit_families: families.map(|family| add(family)).collect(),
            external: add(&settings.blast.external),
            destructive: add(&scope.action.destructive),
            mutating: add(&scope.action.mutating),
            read_only: add(&scope.action.read_only),
            broad: add(&scope.boundary.broad),
            undo: add(&scope.plan.undo),
            audit_trail: add(&scope.trail.words),
        }
    }
}
