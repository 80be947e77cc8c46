//! Converts between byte offsets and the protocol's positions.
//!
//! The protocol counts lines from 0, and counts a position within its line in UTF-16 code units.

use std::ops::Range;

use gen_lsp_types as lsp;

use crate::base::diagnostic::Source;

/// The protocol's range for these bytes of `source`.
pub(super) fn to_lsp_range(source: &Source, bytes: Range<usize>) -> lsp::Range {
    lsp::Range {
        start: to_lsp_position(source, bytes.start),
        end: to_lsp_position(source, bytes.end),
    }
}

fn to_lsp_position(source: &Source, offset: usize) -> lsp::Position {
    let offset = source.text.floor_char_boundary(offset);
    let line = source.line_at(offset);
    let code_units = source.text[line.start..offset].encode_utf16().count();

    lsp::Position { line: (line.number - 1) as u32, character: code_units as u32 }
}

/// The byte offset of `position`. A position past the end of its line or of the text is at that
/// end.
pub(super) fn to_offset(source: &Source, position: lsp::Position) -> usize {
    let earlier_lines = source.text.split_inclusive('\n').take(position.line as usize);
    let line_start: usize = earlier_lines.map(str::len).sum();

    let mut offset = line_start;
    let mut code_units = 0;
    for c in source.text[line_start..].chars() {
        code_units += c.len_utf16();
        if code_units > position.character as usize || matches!(c, '\r' | '\n') {
            break;
        }
        offset += c.len_utf8();
    }
    offset
}
