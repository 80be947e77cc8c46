//! Findings of every kind in the one shape that CI servers show beside a line.

use std::path::Path;

use crate::analysis::check::{Proof, ProofStatus};
use crate::base::diagnostic::{Diagnostic, Position, Severity, SourceSpan};

/// The codes of requirements that aren't proved, each with what it means.
pub(super) const REFUTED: (&str, &str) = ("refuted-requirement", "A requirement does not hold");
pub(super) const UNKNOWN: (&str, &str) = ("unproved-requirement", "A requirement can't be settled");

pub(super) struct Annotation {
    pub code: &'static str,
    pub severity: Severity,
    /// What is wrong, then any details.
    pub lines: Vec<String>,
    pub location: Location,
    pub related: Vec<(Location, String)>,
}

pub(super) struct Location {
    /// Its file is named from the working folder, if it lies there.
    pub start: Position,
    /// The line and the column just after it.
    pub end: Option<(usize, usize)>,
}

impl Annotation {
    /// `policy` is the file that was checked.
    pub fn of_diagnostic(diagnostic: &Diagnostic, policy: &Path) -> Self {
        let mut lines = vec![diagnostic.message.clone()];
        lines.extend(diagnostic.help.iter().map(|help| format!("help: {help}")));
        let on_disk = diagnostic.related.iter().filter(|(place, _)| !place.source.is_built_in());
        let annotation = Self {
            code: diagnostic.code,
            severity: diagnostic.severity,
            lines,
            location: Location::of(&diagnostic.place),
            related: on_disk.map(|(place, label)| (Location::of(place), label.clone())).collect(),
        };
        annotation.on_disk(policy, &diagnostic.position)
    }

    pub fn of_proof(proof: &Proof, policy: &Path) -> Option<Self> {
        let (code, verdict) = match proof.status {
            ProofStatus::Proved => return None,
            ProofStatus::Refuted => (REFUTED.0, "is refuted"),
            ProofStatus::Unknown => (UNKNOWN.0, "is not proved"),
        };
        let mut lines = vec![format!("`{}` {verdict}", proof.name)];
        lines.extend(super::evidence(proof));
        let location = Location::new(proof.position.clone(), None);
        let annotation =
            Self { code, severity: Severity::Error, lines, location, related: Vec::new() };
        Some(annotation.on_disk(policy, &proof.position))
    }

    /// A repository has no file for a built-in policy, so the one that uses it takes its findings.
    fn on_disk(mut self, policy: &Path, position: &Position) -> Self {
        if crate::project::built_in_name(Path::new(&position.file)).is_some() {
            self.lines.push(format!("this is at {position}"));
            let start = Position { file: policy.display().to_string(), line: 1, column: 1 };
            self.location = Location::new(start, None);
        }
        self
    }
}

impl Location {
    fn new(start: Position, end: Option<(usize, usize)>) -> Self {
        let file = super::from_here(Path::new(&start.file)).display().to_string();
        Self { start: Position { file, ..start }, end }
    }

    fn of(place: &SourceSpan) -> Self {
        let end = place.source.position(place.range.end);
        Self::new(place.position(), Some((end.line, end.column)))
    }
}
