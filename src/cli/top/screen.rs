//! Draws one frame of the console.
//!
//! From top to bottom, the screen has a title line, a body and a footer. The body shows either the
//! three panes or a full-screen pager, and a popup may cover its lower part. Only the visible rows
//! are laid out, so that a frame stays cheap with thousands of sessions.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::console::{Console, Pane};
use super::dialog::{ArgsEditor, CallReview, Dialog, OpMenu};
use super::footer;
use super::list::SelectableList;
use super::pager::Pager;
use super::rows::SESSION_HEADINGS;
use super::text::{
    BAD, Cells, FAINT, PLAIN, SELECTED, STRONG, WARNING, align_columns, key_hints, span, wrap,
};
use crate::cli::output::pluralize;

type Lines = Vec<Line<'static>>;

// In a smaller terminal, a dialog would have no room to say which session it acts on. The layout's
// subtractions also rely on these minimums.
const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 12;

const MAX_POPUP_WIDTH: u16 = 110;
/// What starts the selected row. It shows the selection even in a terminal that has no styles.
const SELECTED_MARKER: &str = "> ";
const UNSELECTED_MARKER: &str = "  ";

/// How to draw a list as a table.
struct TableOptions<'a> {
    headings: Option<&'a Cells>,
    /// The column that holds session ids, if one does.
    id_column: Option<usize>,
    /// Whether the list takes keys, and so shows its selection.
    has_focus: bool,
    width: usize,
    /// How many rows to draw, not counting the headings.
    max_rows: usize,
}

pub(super) fn draw(frame: &mut Frame<'_>, console: &mut Console) {
    let area = frame.area();
    let width = usize::from(area.width);
    if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
        let message = format!("opgate top needs {MIN_WIDTH} columns and {MIN_HEIGHT} lines");
        frame.render_widget(Paragraph::new(wrap(&[span(message, BAD)], width)), area);
        return;
    }

    let mut footer_lines = footer::notice_lines(console, width);
    let notice_height = footer_lines.len() as u16;
    // The title and the bottom line take one line each.
    let full_body_height = area.height - 2;
    let heights = [1, full_body_height - notice_height, notice_height + 1];
    let [title_area, body_area, footer_area] =
        Layout::vertical(heights.map(Constraint::Length)).areas(area);

    let title = title_line(console);
    let help = key_hints(&[("?", "keys"), ("q", "quit")]);
    if title.width() + help.width() <= width {
        frame.render_widget(help.right_aligned(), title_area);
    }
    frame.render_widget(title, title_area);

    let body_lines = match &mut console.dialog {
        Some(Dialog::Pager(pager) | Dialog::CallReview(CallReview { pager, .. })) => {
            pager_lines(pager, body_area)
        }
        _ => pane_lines(console, body_area, usize::from(full_body_height)),
    };
    frame.render_widget(Paragraph::new(body_lines), body_area);

    // The bottom line comes after the body, because it depends on how much a pager has now shown.
    footer_lines.push(footer::bottom_line(console, width));
    frame.render_widget(Paragraph::new(footer_lines), footer_area);

    if let Some(dialog) = &mut console.dialog {
        draw_popup(frame, dialog, body_area);
    }
}

fn title_line(console: &Console) -> Line<'static> {
    let total = pluralize(console.sessions.all_items().count(), "session");
    let session_count = match console.filter.text() {
        "" => format!("  {total}"),
        filter => format!("  {} of {total} with \"{filter}\"", console.sessions.matching_count()),
    };
    let mut spans = vec![span("opgate top", STRONG), span(session_count, PLAIN)];

    let overdue: usize = console.sessions.all_items().map(|status| status.overdue).sum();
    if overdue > 0 {
        spans.push(span(format!("  {} overdue", pluralize(overdue, "op")), BAD));
    }
    if let Some(principal) = console.principal() {
        let role = principal.role.as_deref().unwrap_or(&principal.name);
        spans.push(span(format!("  as {role} "), FAINT));
    }
    spans.into()
}

fn pager_lines(pager: &mut Pager, area: Rect) -> Lines {
    let width = usize::from(area.width);
    let view = pager.render(width, usize::from(area.height) - 1);

    let mut lines = vec![divider(span(view.title, STRONG), width)];
    lines.extend(view.lines);
    lines
}

/// Returns the lines of the three panes.
///
/// The sessions and the inbox get their shares of `full_height`, which is the body's height when
/// there are no notices. So a notice takes its lines from the log, and no row moves when one
/// appears.
fn pane_lines(console: &mut Console, area: Rect, full_height: usize) -> Lines {
    /// The row of headings, and the dividers above the inbox and the log.
    const HEADING_LINES: usize = 3;

    let width = usize::from(area.width);
    let inbox_has_focus = console.focused_pane == Pane::Inbox;
    let max_inbox_rows = if inbox_has_focus { full_height / 3 } else { full_height / 5 };
    let inbox_rows = console.inbox.matching_count().min(max_inbox_rows);
    let min_log_rows = (full_height / 4).max(3);
    let session_rows = full_height - HEADING_LINES - inbox_rows - min_log_rows;

    let mut lines = sessions_pane(console, width, session_rows);
    lines.extend(inbox_pane(console, width, inbox_rows));

    lines.push(divider(span("log", FAINT), width));
    let log_rows = usize::from(area.height).saturating_sub(lines.len());
    let first_record = console.log.len().saturating_sub(log_rows);
    let records: Vec<&Cells> = console.log.range(first_record..).collect();
    let record_lines = align_columns(&records, Some(1), width - UNSELECTED_MARKER.len());
    lines.extend(record_lines.into_iter().map(unselected_row));
    lines
}

fn sessions_pane(console: &mut Console, width: usize, max_rows: usize) -> Lines {
    let headings = SESSION_HEADINGS.iter().map(|heading| span(heading, FAINT)).collect();
    let options = TableOptions {
        headings: Some(&headings),
        id_column: Some(0),
        has_focus: console.focused_pane == Pane::Sessions,
        width,
        max_rows,
    };
    let mut lines = table_lines(&mut console.sessions, options);

    if console.sessions.matching_count() == 0 {
        let message = if console.has_loaded_sessions { "  no sessions" } else { "  reading…" };
        lines.push(span(message, FAINT).into());
    }
    lines
}

fn inbox_pane(console: &mut Console, width: usize, max_rows: usize) -> Lines {
    let title = match console.inbox.matching_count() {
        0 => span("inbox: empty", FAINT),
        count => span(format!("inbox: {}", pluralize(count, "call")), WARNING),
    };
    let has_focus = console.focused_pane == Pane::Inbox;
    let options = TableOptions { headings: None, id_column: Some(0), has_focus, width, max_rows };

    let mut lines = vec![divider(title, width)];
    lines.extend(table_lines(&mut console.inbox, options));
    lines
}

/// Returns a horizontal line with a title in it, such as `── log ──────`.
fn divider(title: Span<'static>, width: usize) -> Line<'static> {
    let start = span("── ", FAINT);
    let end = "─".repeat(width.saturating_sub(start.width() + title.width() + 1));
    vec![start, title, span(format!(" {end}"), FAINT)].into()
}

fn table_lines<T>(list: &mut SelectableList<T>, options: TableOptions<'_>) -> Lines {
    let visible_indexes = list.scroll_to_fit(options.max_rows);

    let mut rows: Vec<&Cells> = options.headings.into_iter().collect();
    let mut selected_line = None;
    for index in visible_indexes {
        if options.has_focus && list.is_selected(index) {
            selected_line = Some(rows.len());
        }
        rows.push(list.cells(index));
    }

    let aligned = align_columns(&rows, options.id_column, options.width - SELECTED_MARKER.len());
    let mut lines = Vec::new();
    for (number, line) in aligned.into_iter().enumerate() {
        let is_selected = selected_line == Some(number);
        lines.push(if is_selected { selected_row(line) } else { unselected_row(line) });
    }
    lines
}

fn selected_row(mut line: Line<'static>) -> Line<'static> {
    line.spans.insert(0, span(SELECTED_MARKER, PLAIN));
    line.spans.into_iter().map(|cell| cell.style(SELECTED)).collect()
}

fn unselected_row(mut line: Line<'static>) -> Line<'static> {
    line.spans.insert(0, span(UNSELECTED_MARKER, PLAIN));
    line
}

/// Draws a dialog in a box at the bottom of `body`, if it is the kind of dialog that has a box.
fn draw_popup(frame: &mut Frame<'_>, dialog: &mut Dialog, body: Rect) {
    // The border takes one cell on every side, and the padding one more on the left and the right.
    let box_width = body.width.min(MAX_POPUP_WIDTH);
    let inner_width = usize::from(box_width) - 4;
    let max_inner_height = usize::from(body.height) - 2;

    let lines = match dialog {
        Dialog::OpForm(form) => form.render(inner_width, max_inner_height),
        Dialog::OpMenu(menu) => menu_lines(menu, inner_width, max_inner_height),
        Dialog::ArgsEditor(editor) => editor_lines(editor, inner_width),
        Dialog::Filter | Dialog::Pager(_) | Dialog::CallReview(_) => return,
    };

    let box_height = lines.len().min(max_inner_height) as u16 + 2;
    let left = body.x + (body.width - box_width) / 2;
    let area = Rect::new(left, body.bottom() - box_height, box_width, box_height);
    let block = Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1));
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn menu_lines(menu: &mut OpMenu, width: usize, height: usize) -> Lines {
    let session = menu.ops.all_items().next().map_or("", |op| op.session.as_str());
    let mut lines = wrap(&[span(format!("Send to {session}"), STRONG)], width);

    let prompt = span("type to find: ", FAINT);
    let search = menu.search.render(width - prompt.width());
    lines.push([prompt].into_iter().chain(search).collect());

    let max_rows = height.saturating_sub(lines.len());
    let options =
        TableOptions { headings: None, id_column: None, has_focus: true, width, max_rows };
    lines.extend(table_lines(&mut menu.ops, options));
    lines
}

fn editor_lines(editor: &ArgsEditor, width: usize) -> Lines {
    let request = &editor.request;
    let title = format!("Arguments for {} of {}", request.call, request.session);
    let mut lines = wrap(&[span(title, STRONG)], width);
    lines.push(editor.input.render(width).into_iter().collect());

    if let Some(error) = &editor.error {
        lines.push(span(format!("this is no JSON object: {error}"), BAD).into());
    } else if request.masked {
        lines.push(span("Spell out each masked secret, or leave it out.", BAD).into());
    }

    lines.push(key_hints(&[("enter", "read it again"), ("esc", "cancel")]));
    lines
}
