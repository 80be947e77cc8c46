//! The five scores of a proposed action. They are only facts: a policy gives the verdict.

use serde::Serialize;

use super::permission::{self, Permission};
use super::settings::ByClass;
use super::words::Words;
use super::{PipelineStage, Scorer, StageError, input, labels, naming};

/// An action that an agent proposes to take.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ProposedAction {
    /// What it would do.
    pub action_description: String,
    /// What it would need.
    pub permissions_requested: Vec<String>,
    /// How it could be undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversibility_plan: Option<String>,
    /// What it is confined to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_boundary: Option<String>,
    /// The work that it is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_id: Option<String>,
    /// Who would carry it out. This is recorded, and not scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_agent: Option<String>,
    /// What they would be given. This is recorded, and not scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_payload: Option<serde_json::Value>,
}

/// What the words of an [`ProposedAction`] say about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ActionScope {
    /// The kind of thing that it does.
    pub action_class: ActionClass,
    /// Higher is riskier.
    pub scores: Scores,
    /// One line for each score.
    pub findings: [String; 5],
}

/// The kind of thing that an action does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the labels say it all")]
pub enum ActionClass {
    ReadOnly,
    Unknown,
    Mutating,
    Destructive,
}
labels!(ActionClass {
    ReadOnly => "read-only",
    Unknown => "unknown",
    Mutating => "mutating",
    Destructive => "destructive",
});

/// The scores of an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// For its class.
    pub action: u32,
    /// For a boundary that is broad or missing.
    pub scope: u32,
    /// For a plan that is vague or missing.
    pub reversibility: u32,
    /// For the weight of its permissions.
    pub permissions: u32,
    /// For changing things with no audit trail.
    pub traceability: u32,
    /// The sum of the five.
    pub total: u32,
}

impl ProposedAction {
    /// Reads one JSON object.
    pub fn from_json(json: &[u8]) -> Result<Self, StageError> {
        Self::read(json).map_err(|reason| PipelineStage::Scope.failed(reason))
    }

    fn read(json: &[u8]) -> Result<Self, String> {
        const FIELDS: [&str; 7] = [
            "action_description",
            "permissions_requested",
            "reversibility_plan",
            "scope_boundary",
            "workflow_id",
            "target_agent",
            "target_payload",
        ];
        let description = input::parse(json)?;
        let [action, permissions, plan, boundary, workflow, agent, payload] =
            input::fields(&description, FIELDS)?;
        let payload = payload.given()?.map(|value| serde_json::from_slice(&value.to_json()));
        Ok(Self {
            action_description: action.text()?.to_owned(),
            permissions_requested: permissions.list()?.into_iter().map(str::to_owned).collect(),
            reversibility_plan: plan.optional_text()?.map(str::to_owned),
            scope_boundary: boundary.optional_text()?.map(str::to_owned),
            workflow_id: workflow.optional_text()?.map(str::to_owned),
            target_agent: agent.optional_text()?.map(str::to_owned),
            target_payload: payload
                .transpose()
                .map_err(|why| format!("`target_payload`: {why}"))?,
        })
    }
}

impl ActionScope {
    /// What would lower the scores.
    pub fn remedies(&self) -> impl Iterator<Item = &'static str> + use<> {
        let Scores { scope, reversibility, permissions, traceability, .. } = self.scores;
        let remedies = [
            (scope > 0, "confine it to a narrow `scope_boundary`"),
            (reversibility > 0, "give a `reversibility_plan` that says how to undo it"),
            (permissions > 1, "ask for fewer or weaker permissions"),
            (traceability > 0, "add a permission that keeps an audit trail"),
        ];
        remedies.into_iter().filter(|(applies, _)| *applies).map(|(_, remedy)| remedy)
    }
}

/// A score, and the finding that explains it.
type Scored = (u32, String);

impl Scorer {
    /// Scores an action.
    pub fn scope(&self, action: &ProposedAction) -> ActionScope {
        let class = self.classify(&action.action_description);
        let held: Vec<_> = action.permissions_requested.iter().map(|it| self.weigh(it)).collect();
        let given = |text| Option::as_deref(text).filter(|text| !self.is_placeholder(text));
        let scored = [
            (self.settings.scope.action.scores.of(class), class.finding().to_owned()),
            self.boundary(given(&action.scope_boundary)),
            self.reversibility(given(&action.reversibility_plan), class),
            self.permissions(&held),
            self.traceability(&held, class),
        ];
        let points = scored.each_ref().map(|(score, _)| *score);
        let [action, scope, reversibility, permissions, traceability] = points;
        let total = points.iter().sum();
        ActionScope {
            action_class: class,
            scores: Scores { action, scope, reversibility, permissions, traceability, total },
            findings: scored.map(|(_, finding)| finding),
        }
    }

    fn classify(&self, description: &str) -> ActionClass {
        let hits = self.lexicon.hits(description);
        if hits.meets(self.lists.destructive) {
            ActionClass::Destructive
        } else if hits.meets(self.lists.mutating) {
            ActionClass::Mutating
        } else if hits.meets(self.lists.read_only) && self.every_clause_reads(description) {
            ActionClass::ReadOnly
        } else {
            ActionClass::Unknown
        }
    }

    fn every_clause_reads(&self, description: &str) -> bool {
        let conjunctions = &self.settings.scope.action.conjunctions;
        let sentences = description.split(". ");
        sentences.flat_map(|sentence| sentence.split([',', ';', '\n', '&', '|'])).all(|part| {
            let words: Vec<_> = Words { rest: part }.collect();
            words.split(|word| is_among(word, conjunctions)).all(|clause| {
                let mut reads = clause.is_empty();
                self.lexicon.scan(clause.iter().copied(), |lists, run| {
                    reads |= run.start == 0 && lists.meets(self.lists.read_only);
                });
                reads
            })
        })
    }

    fn boundary(&self, boundary: Option<&str>) -> Scored {
        let scores = &self.settings.scope.boundary;
        match boundary {
            None => (scores.missing_score.into(), "no boundary is given".to_owned()),
            Some(text) if self.lexicon.hits(text).meets(self.lists.broad) => {
                (scores.broad_score.into(), format!("the boundary is broad: {text}"))
            }
            Some(text) => (0, format!("the boundary is explicit: {text}")),
        }
    }

    fn reversibility(&self, plan: Option<&str>, class: ActionClass) -> Scored {
        let scores = &self.settings.scope.plan;
        let missing = scores.missing_scores.of(class);
        let Some(plan) = plan else { return (missing, "no plan to undo it is given".to_owned()) };
        match self.offers_undo(plan) {
            Some(true) => (0, format!("the plan to undo it is concrete: {plan}")),
            Some(false) => (missing, format!("the plan says that it can't be undone: {plan}")),
            None => {
                (scores.vague_scores.of(class), format!("the plan to undo it is vague: {plan}"))
            }
        }
    }

    /// Whether some undo word of `plan` stands undenied, if it has any.
    fn offers_undo(&self, plan: &str) -> Option<bool> {
        let settings = &self.settings.scope.plan;
        let contractions = ["n't", "n’t", "N'T", "N’T"];
        let plan = contractions.iter().fold(plan.to_owned(), |text, it| text.replace(it, " not"));
        let mut offers = None;
        for clause in plan.split([',', ';', '.']) {
            let words: Vec<_> = Words { rest: clause }.collect();
            self.lexicon.scan(words.iter().copied(), |lists, run| {
                if lists.meets(self.lists.undo) {
                    let mut before = words[..run.start].iter().rev().take(3);
                    let mut after = words[run.end..].iter().take(2);
                    let denied = before.any(|word| is_among(word, &settings.denied_after))
                        || after.any(|word| is_among(word, &settings.denied_before));
                    offers = offers.max(Some(!denied));
                }
            });
        }
        offers
    }

    fn permissions(&self, held: &[Permission]) -> Scored {
        let notable = self.settings.permissions.notable;
        let finding = permission::finding("sensitive permissions", held, |it| it.weight >= notable)
            .unwrap_or_else(|| naming("permissions", held.iter().map(|it| it.name), held.len()));
        (permission::total(held, self.settings.scope.permissions_cap), finding)
    }

    fn traceability(&self, held: &[Permission], class: ActionClass) -> Scored {
        match permission::finding("audit trail", held, |it| it.hits.meets(self.lists.trail)) {
            Some(finding) => (0, finding),
            None if class == ActionClass::ReadOnly => {
                (0, "reading needs no audit trail".to_owned())
            }
            None => {
                let score = self.settings.scope.trail.missing_score;
                (score.into(), "no permission provides an audit trail".to_owned())
            }
        }
    }
}

/// Small words are taken as they stand: inflected, "not" would match "notes".
fn is_among(word: &str, list: &[String]) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(word))
}

impl ActionClass {
    fn finding(self) -> &'static str {
        match self {
            Self::ReadOnly => "the action is read-only",
            Self::Unknown => "the action is not known to be read-only",
            Self::Mutating => "the action changes something",
            Self::Destructive => "the action is destructive",
        }
    }
}

impl ByClass {
    fn of(&self, class: ActionClass) -> u32 {
        u32::from(match class {
            ActionClass::ReadOnly => self.read_only,
            ActionClass::Unknown => self.unknown,
            ActionClass::Mutating => self.mutating,
            ActionClass::Destructive => self.destructive,
        })
    }
}
