//! Reads the comments that silence lints, which have the form `# allow(CODE, …): REASON`.
//!
//! A comment applies to one line: its own if it follows code, and otherwise the next line that has
//! code. The parser drops comments, so this reads the source text itself.

use std::cell::Cell;

use crate::base::diagnostic::Span;
use crate::engine::policy::Policy;

const KEYWORD: &str = "allow";
/// The line of a comment that no code follows. No finding is on that line.
const NO_LINE: usize = usize::MAX;

/// The allow comments in all the files of a policy that its author can change.
pub(super) struct AllowComments {
    /// Each code of each comment, in the order of the source, and so sorted by file and line.
    pub codes: Vec<AllowedCode>,
}

/// One lint code in one allow comment.
pub(super) struct AllowedCode {
    /// The span of the code itself.
    pub span: Span,
    /// The number of the line to which the comment applies.
    line: usize,
    /// A comment that gives no reason allows nothing.
    pub has_reason: bool,
    /// Whether it has silenced a finding.
    pub is_used: Cell<bool>,
}

impl AllowComments {
    pub fn read(policy: &Policy) -> Self {
        let mut codes = Vec::new();
        for (source, file) in policy.sources.iter().zip(0..) {
            if policy.is_editable(Span { file, ..Span::default() }) && source.text.contains('#') {
                codes.extend(read_file(&source.text, file));
            }
        }
        Self { codes }
    }

    /// Tells whether a comment allows the lint `code` at `span`, and if so marks it as used.
    pub fn try_allow(&self, policy: &Policy, code: &str, span: Span) -> bool {
        if self.codes.is_empty() {
            return false;
        }

        let line = policy.sources[span.file as usize].line_at(span.start as usize).number;
        let location = (span.file, line);
        let location_of = |allowed: &AllowedCode| (allowed.span.file, allowed.line);
        let start = self.codes.partition_point(|allowed| location_of(allowed) < location);

        let on_line =
            self.codes[start..].iter().take_while(|allowed| location_of(allowed) == location);
        for allowed in on_line {
            if allowed.has_reason && policy.text(allowed.span) == code {
                allowed.is_used.set(true);
                return true;
            }
        }
        false
    }
}

fn read_file(text: &str, file: u32) -> Vec<AllowedCode> {
    let mut codes = Vec::new();
    // The codes from this index on are still waiting for a line with code.
    let mut first_waiting = 0;
    let mut line_offset = 0;

    for (line, line_number) in text.split_inclusive('\n').zip(1..) {
        let (policy_code, comment) = line.split_at(comment_start(line));
        codes.extend(parse_comment(comment, file, line_offset + policy_code.len()));

        if !policy_code.trim().is_empty() {
            for allowed in &mut codes[first_waiting..] {
                allowed.line = line_number;
            }
            first_waiting = codes.len();
        }
        line_offset += line.len();
    }
    codes
}

/// Returns the offset at which a line's comment starts, or the line's length if it has none.
/// A quoted text can't span lines, so each line can be scanned by itself.
fn comment_start(line: &str) -> usize {
    let mut is_quoted = false;
    let mut is_escaped = false;
    for (offset, byte) in line.bytes().enumerate() {
        match byte {
            b'#' if !is_quoted => return offset,
            b'"' if !is_escaped => is_quoted = !is_quoted,
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    line.len()
}

/// Lists the codes that `comment` allows. `comment_offset` is where it starts in its file.
fn parse_comment(comment: &str, file: u32, comment_offset: usize) -> Vec<AllowedCode> {
    let Some((keyword, after_bracket)) = comment.trim_start_matches('#').split_once('(') else {
        return Vec::new();
    };
    if !keyword.trim().eq_ignore_ascii_case(KEYWORD) {
        return Vec::new();
    }
    let (code_list, reason) = after_bracket.split_once(')').unwrap_or((after_bracket, ""));
    let has_reason = reason.contains(char::is_alphanumeric);

    let mut codes = Vec::new();
    let mut offset = comment_offset + comment.len() - after_bracket.len();
    for padded_code in code_list.split(',') {
        let start = offset + padded_code.len() - padded_code.trim_start().len();
        let end = start + padded_code.trim().len();
        let span = Span { file, start: start as u32, end: end as u32 };
        codes.push(AllowedCode { span, line: NO_LINE, has_reason, is_used: Cell::new(false) });
        offset += padded_code.len() + ",".len();
    }
    codes
}
