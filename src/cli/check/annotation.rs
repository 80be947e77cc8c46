//! Turns diagnostics and failed proofs into annotations: messages that a CI server shows beside a
//! line of a file.

use std::path::Path;

use super::proof_text::evidence_lines;
use crate::analysis::check::{Proof, ProofStatus};
use crate::base::diagnostic::{Diagnostic, Position, Severity, SourceSpan};
use crate::cli::options::relative_to_cwd;
use crate::project;

/// The code of an annotation for a requirement that doesn't hold.
pub(super) const REFUTED_CODE: &str = "refuted-requirement";
/// The code of an annotation for a requirement that was neither proved nor refuted.
pub(super) const UNPROVED_CODE: &str = "unproved-requirement";

/// A message about a position in a file.
pub(super) struct Annotation {
    /// The code of the lint or error, or one of the two codes above.
    pub code: &'static str,
    pub severity: Severity,
    /// The first line says what is wrong, and any others give details.
    pub lines: Vec<String>,
    pub region: FileRegion,
    pub related: Vec<RelatedRegion>,
}

/// A stretch of text in a file.
pub(super) struct FileRegion {
    /// Where the region starts. The file's path is relative to the working folder if possible.
    pub start: Position,
    /// The position just after the region, if it is known.
    pub end: Option<LineColumn>,
}

#[derive(Clone, Copy)]
pub(super) struct LineColumn {
    pub line: usize,
    pub column: usize,
}

/// Another region that helps to explain an annotation, such as an earlier declaration.
pub(super) struct RelatedRegion {
    pub region: FileRegion,
    pub label: String,
}

impl Annotation {
    /// Converts a diagnostic that was found while checking the file at `policy_path`.
    pub fn from_diagnostic(diagnostic: &Diagnostic, policy_path: &Path) -> Self {
        let mut lines = vec![diagnostic.message.clone()];
        lines.extend(diagnostic.help.iter().map(|help| format!("help: {help}")));

        let mut related = Vec::new();
        for (span, label) in &diagnostic.related {
            if !span.source.is_built_in() {
                let region = FileRegion::from_span(span);
                related.push(RelatedRegion { region, label: label.clone() });
            }
        }

        let mut annotation = Self {
            code: diagnostic.code,
            severity: diagnostic.severity,
            lines,
            region: FileRegion::from_span(&diagnostic.span),
            related,
        };
        annotation.relocate_if_built_in(&diagnostic.position, policy_path);
        annotation
    }

    /// Converts the proof of a requirement. A proved requirement needs no annotation.
    pub fn from_proof(proof: &Proof, policy_path: &Path) -> Option<Self> {
        let (code, result) = match proof.status {
            ProofStatus::Proved => return None,
            ProofStatus::Refuted => (REFUTED_CODE, "is refuted"),
            ProofStatus::Unknown => (UNPROVED_CODE, "is not proved"),
        };
        let mut lines = vec![format!("`{}` {result}", proof.name)];
        lines.extend(evidence_lines(proof));

        let mut annotation = Self {
            code,
            severity: Severity::Error,
            lines,
            region: FileRegion::new(proof.position.clone(), None),
            related: Vec::new(),
        };
        annotation.relocate_if_built_in(&proof.position, policy_path);
        Some(annotation)
    }

    /// A built-in policy has no file in the user's repository to annotate. So if `position` is in
    /// one, the annotation moves to the top of the checked file, and gives `position` in its text.
    fn relocate_if_built_in(&mut self, position: &Position, policy_path: &Path) {
        if project::built_in_name(Path::new(&position.file)).is_none() {
            return;
        }

        self.lines.push(format!("this is at {position}"));
        let top = Position { file: policy_path.display().to_string(), line: 1, column: 1 };
        self.region = FileRegion::new(top, None);
    }
}

impl FileRegion {
    fn new(start: Position, end: Option<LineColumn>) -> Self {
        let file = relative_to_cwd(Path::new(&start.file)).display().to_string();
        Self { start: Position { file, ..start }, end }
    }

    fn from_span(span: &SourceSpan) -> Self {
        let end = span.source.position(span.range.end);
        Self::new(span.position(), Some(LineColumn { line: end.line, column: end.column }))
    }
}
