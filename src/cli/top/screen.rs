//! Draws the console. The work of a frame is in the rows on the screen, and not in all the others.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::console::{Console, Dialog};
use super::form::ARGS;
use super::list::List;
use super::offers::Offer;
use super::page::Page;
use super::rows::SESSION_HEADINGS;
use super::text::{BAD, CHOSEN, Cells, DOUBTFUL, FAINT, PLAIN, STRONG, columns, hints, span, wrap};
use crate::cli::output::count;
use crate::control::service::ApprovalRequest;
use crate::engine::policy::Action;

type Lines = Vec<Line<'static>>;

/// The least room in which a dialog can say what it acts on.
const LEAST: (u16, u16) = (40, 12);

pub(super) fn draw(frame: &mut Frame<'_>, console: &mut Console) {
    let area = frame.area();
    let width = usize::from(area.width);
    if area.width < LEAST.0 || area.height < LEAST.1 {
        let plea = span(format!("opgate top needs {} columns and {} lines", LEAST.0, LEAST.1), BAD);
        return frame.render_widget(Paragraph::new(wrap(&[plea], width)), area);
    }
    let notes =
        console.trouble().map(|why| span(why, BAD)).into_iter().chain(console.notice.clone());
    let mut foot: Lines = notes.flat_map(|note| wrap(&[note], width).into_iter().take(2)).collect();
    let rows = [1, area.height - 2 - foot.len() as u16, foot.len() as u16 + 1];
    let [head, body, bottom] = Layout::vertical(rows.map(Constraint::Length)).areas(area);

    let (title, help) = (heading(console), hints(&[("?", "keys"), ("q", "quit")]));
    if title.width() + help.width() <= width {
        frame.render_widget(help.right_aligned(), head);
    }
    frame.render_widget(title, head);
    let lines = match &mut console.dialog {
        Some(Dialog::Page(shown) | Dialog::Call(_, _, shown)) => page(shown, body),
        _ => lists(console, width, usize::from(area.height) - 2, usize::from(body.height)),
    };
    frame.render_widget(Paragraph::new(lines), body);
    foot.push(keys(console, width));
    frame.render_widget(Paragraph::new(foot), bottom);
    if let Some(dialog) = &mut console.dialog {
        popup(frame, dialog, body);
    }
}

fn heading(console: &Console) -> Line<'static> {
    let overdue: usize = console.sessions.all().map(|status| status.overdue).sum();
    let all = count(console.sessions.all().count(), "session");
    let sessions = match console.filter.text() {
        "" => format!("  {all}"),
        words => format!("  {} of {all} with \"{words}\"", console.sessions.len()),
    };
    let mut line = vec![span("opgate top", STRONG), span(sessions, PLAIN)];
    line.extend((overdue > 0).then(|| span(format!("  {} overdue", count(overdue, "op")), BAD)));
    let role = console.principal().map(|by| by.role.as_deref().unwrap_or(&by.name));
    line.extend(role.map(|role| span(format!("  as {role} "), FAINT)));
    line.into()
}

fn rule(title: Span<'static>, width: usize) -> Line<'static> {
    let rest = "─".repeat(width.saturating_sub(title.width() + 4));
    vec![span("── ", FAINT), title, span(format!(" {rest}"), FAINT)].into()
}

fn page(page: &mut Page, area: Rect) -> Lines {
    let width = usize::from(area.width);
    let (lines, place) = page.view(width, usize::from(area.height) - 1);
    let title = span(format!("{} {place}", page.title).trim_end(), STRONG);
    [rule(title, width)].into_iter().chain(lines).collect()
}

/// The panes share `full` lines, and notices take theirs from the log, so that no row moves.
fn lists(console: &mut Console, width: usize, full: usize, height: usize) -> Lines {
    let Console { sessions, inbox, log, in_inbox, loaded, .. } = console;
    let calls = inbox.len().min(if *in_inbox { full / 3 } else { full / 5 });
    let room = full - 3 - calls - (full / 4).max(3);
    let headings = SESSION_HEADINGS.iter().map(|it| span(it, FAINT)).collect();
    let mut lines = table(sessions, (Some(&headings), Some(0)), !*in_inbox, width, room);
    if sessions.len() == 0 {
        lines.push(span(if *loaded { "  no sessions" } else { "  reading…" }, FAINT).into());
    }
    let title = match inbox.len() {
        0 => span("inbox: empty", FAINT),
        waiting => span(format!("inbox: {}", count(waiting, "call")), DOUBTFUL),
    };
    lines.push(rule(title, width));
    lines.extend(table(inbox, (None, Some(0)), *in_inbox, width, calls));
    lines.push(rule(span("log", FAINT), width));
    let hidden = log.len().saturating_sub(height.saturating_sub(lines.len()));
    let records: Vec<&Cells> = log.iter().skip(hidden).collect();
    lines.extend(columns(&records, Some(1), width - 2).into_iter().map(|line| marked(line, false)));
    lines
}

fn table<T>(
    list: &mut List<T>,
    (headings, ids): (Option<&Cells>, Option<usize>),
    has_focus: bool,
    width: usize,
    height: usize,
) -> Lines {
    let window = list.window(height);
    let rows: Vec<&Cells> =
        headings.into_iter().chain(window.clone().map(|place| list.cells(place))).collect();
    let chosen = window.map(|place| has_focus && list.is_chosen(place));
    let chosen = headings.map(|_| false).into_iter().chain(chosen);
    columns(&rows, ids, width - 2)
        .into_iter()
        .zip(chosen)
        .map(|(line, it)| marked(line, it))
        .collect()
}

/// The selection has a mark as well, for a terminal that shows no styles.
fn marked(mut line: Line<'static>, is_chosen: bool) -> Line<'static> {
    line.spans.insert(0, span(if is_chosen { "> " } else { "  " }, PLAIN));
    match is_chosen {
        true => line.spans.into_iter().map(|it| it.style(CHOSEN)).collect(),
        false => line,
    }
}

/// The bottom line: what the keys do now.
fn keys(console: &Console, width: usize) -> Line<'static> {
    let scroll = ("↑ ↓ space", "scroll");
    match &console.dialog {
        Some(Dialog::Filter) => {
            [span("/", STRONG)].into_iter().chain(console.filter.view(width - 1, true)).collect()
        }
        Some(Dialog::Page(_)) => hints(&[scroll, ("esc", "back")]),
        Some(Dialog::Call(call, _, page)) => {
            let first = match console.answer(call, Action::Approve) {
                Ok(_) if page.seen => ("y", Action::Approve.name()),
                _ => scroll,
            };
            hints(&[&[first][..], &answers(console, call), &[("esc", "back")]].concat())
        }
        Some(_) => Line::default(),
        None if console.in_inbox => {
            let each = |call| [&[("enter", "read")][..], &answers(console, call)].concat();
            let keys = console.inbox.chosen().map_or_else(|| vec![("↑ ↓", "select")], each);
            hints(&[&keys[..], &[("tab", "sessions")]].concat())
        }
        None => match console.focus().map(|status| console.controls(&status.session)) {
            Some(Ok((_, offers))) => ops(&offers, width),
            Some(Err(why)) => span(why, FAINT).into(),
            None => hints(&[("↑ ↓", "select"), ("tab", "inbox")]),
        },
    }
}

fn answers(console: &Console, call: &ApprovalRequest) -> Vec<(&'static str, &'static str)> {
    let edits = |offer: Offer| offer.op().parameters.find(ARGS).is_some();
    let edit = console.answer(call, Action::Approve).is_ok_and(edits).then_some(("e", "edit"));
    let refuse = console.answer(call, Action::Deny).ok().map(|_| ("d", Action::Deny.name()));
    edit.into_iter().chain(refuse).collect()
}

/// As many of the ops with keys as fit.
fn ops(offers: &[Offer], width: usize) -> Line<'static> {
    let offers = || offers.iter().filter(|offer| offer.is_for_session());
    let keyed = offers().filter_map(|it| Some((it.key?.to_string(), it.op().name.as_str())));
    let menu = offers().next().map(|_| ("enter", "all ops"));
    let last = hints(&Vec::from_iter(menu.into_iter().chain([("tab", "inbox")])));
    let mut keys: Vec<_> = keyed.collect();
    while !keys.is_empty() && hints(&keys).width() + last.width() > width + 2 {
        keys.pop();
    }
    hints(&keys).spans.into_iter().chain(last.spans).collect()
}

fn popup(frame: &mut Frame<'_>, dialog: &mut Dialog, body: Rect) {
    let outer = body.width.min(110);
    let (width, height) = (usize::from(outer) - 4, usize::from(body.height) - 2);
    let lines = match dialog {
        Dialog::Form(form) => form.lines(width, height),
        Dialog::Menu(list, words) => {
            let session = list.all().next().map_or("", |offer| offer.session.as_str());
            let mut lines = wrap(&[span(format!("Send to {session}"), STRONG)], width);
            let prompt = span("type to find: ", FAINT);
            lines.push([prompt].into_iter().chain(words.view(width - 14, true)).collect());
            let room = height.saturating_sub(lines.len());
            lines.extend(table(list, (None, None), true, width, room));
            lines
        }
        Dialog::Edit(call, field, error) => {
            let title = format!("Arguments for {} of {}", call.call, call.session);
            let mut lines = wrap(&[span(title, STRONG)], width);
            lines.push(field.view(width, true).into_iter().collect());
            let masked = call.masked.then_some("Spell out each masked secret, or leave it out.");
            lines.extend(error.as_deref().or(masked).map(|note| Line::from(span(note, BAD))));
            lines.push(hints(&[("enter", "read it again"), ("esc", "cancel")]));
            lines
        }
        Dialog::Filter | Dialog::Page(_) | Dialog::Call(..) => return,
    };
    let tall = lines.len().min(height) as u16 + 2;
    let area = Rect::new(body.x + (body.width - outer) / 2, body.bottom() - tall, outer, tall);
    let block = Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1));
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}
