//! Comments of the form `# allow(CODE, …): REASON`, each of which excuses findings on one line.

use std::cell::Cell;

use crate::base::diagnostic::Span;
use crate::engine::policy::Policy;

const KEYWORD: &str = "allow";

/// In the order of the source.
pub(super) struct Allows(pub Vec<Allow>);

/// One code of one comment.
pub(super) struct Allow {
    /// The code, as it is written.
    pub span: Span,
    /// The line that it excuses: its own if it follows code, and otherwise the next with any.
    line: usize,
    pub has_reason: bool,
    pub is_used: Cell<bool>,
}

impl Allows {
    pub fn read(policy: &Policy) -> Self {
        let mut all: Vec<Allow> = Vec::new();
        for (source, file) in policy.sources.iter().zip(0..) {
            if !policy.is_own(Span { file, ..Span::default() }) || !source.text.contains('#') {
                continue;
            }
            let (mut offset, mut settled) = (0, all.len());
            for (text, line) in source.text.split_inclusive('\n').zip(1..) {
                let (code, comment) = text.split_at(comment_start(text));
                all.extend(parse(comment, file, offset + code.len()));
                if !code.trim().is_empty() {
                    all[settled..].iter_mut().for_each(|allow| allow.line = line);
                    settled = all.len();
                }
                offset += text.len();
            }
        }
        Self(all)
    }

    /// Whether a comment with a reason allows the lint `code` at `span`.
    pub fn excuse(&self, policy: &Policy, code: &str, span: Span) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let wanted = (span.file, policy.sources[span.file as usize].line_of(span.start as usize).0);
        let place = |allow: &Allow| (allow.span.file, allow.line);
        let from = self.0.partition_point(|allow| place(allow) < wanted);
        let mut on_line = self.0[from..].iter().take_while(|allow| place(allow) == wanted);
        let allow = on_line.find(|allow| allow.has_reason && policy.text(allow.span) == code);
        allow.inspect(|allow| allow.is_used.set(true)).is_some()
    }
}

/// Where a line's comment starts, or its end. No quoted text goes on past its line.
fn comment_start(line: &str) -> usize {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let start = line.bytes().position(|byte| {
        is_quoted ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b'#' && !is_quoted
    });
    start.unwrap_or(line.len())
}

/// The codes that `comment`, which starts at `offset`, allows.
fn parse(comment: &str, file: u32, offset: usize) -> Vec<Allow> {
    let opening = comment.trim_start_matches('#').split_once('(');
    let Some((_, rest)) = opening.filter(|(word, _)| word.trim().eq_ignore_ascii_case(KEYWORD))
    else {
        return Vec::new();
    };
    let (codes, reason) = rest.split_once(')').unwrap_or((rest, ""));
    let mut next = offset + comment.len() - rest.len();
    let allow = |written: &str| {
        let start = next + written.len() - written.trim_start().len();
        next += written.len() + 1;
        Allow {
            span: Span { file, start: start as u32, end: (start + written.trim().len()) as u32 },
            line: usize::MAX,
            has_reason: reason.contains(char::is_alphanumeric),
            is_used: Cell::new(false),
        }
    };
    codes.split(',').map(allow).collect()
}
