//! Prints a diagram as SVG, at the positions that [`super::picture`] chose.
//!
//! The picture has a background of its own, called the card, so that it can be read on a page of
//! any colour. `style.css` is copied into the output, and styles the classes that are used here.

use std::io::{self, Write};

use layout::core::geometry::Point;

use super::diagram::{BoxColours, Diagram, DiagramState, FRAME_TITLE};
use super::label::{LabelLine, LabelLineKind, arrow_label, state_label};
use super::layered::Rect;
use super::picture::{
    CHAR_WIDTH, LINE_HEIGHT, LayoutFlow, PictureLayout, PositionedArrow, text_columns,
};
use crate::cli::output::escape_xml;

const STYLE_SHEET: &str = include_str!("style.css");
/// The space between the edge of the card and its contents.
const MARGIN: f64 = 24.0;
const ARROWHEAD_LENGTH: f64 = 8.0;
const CAPTION_LINE_HEIGHT: f64 = 19.0;
/// Where the frame's title starts, measured from the frame's top left corner.
const FRAME_TITLE_OFFSET: Point = Point { x: 16.0, y: 22.0 };
/// How far a curve's control points are from its ends, as a share of the gap that it crosses.
const CURVE_TENSION: f64 = 0.55;

pub(super) fn write_diagram(
    out: &mut impl Write,
    diagram: &Diagram<'_>,
    layout: &PictureLayout,
) -> io::Result<()> {
    write_header(out, card_size(layout, &diagram.caption))?;

    // Later elements are drawn over earlier ones.
    if let Some(frame) = layout.frame {
        write_frame(out, frame)?;
    }
    for arrow in &layout.arrows {
        write_arrow(out, diagram, arrow)?;
    }
    for state in &layout.states {
        write_state(out, &diagram.states[state.index], state.rect)?;
    }

    write_caption(out, &diagram.caption, layout.size.y)?;
    writeln!(out, "</svg>")
}

fn card_size(layout: &PictureLayout, caption: &[String]) -> Point {
    let line_widths = caption.iter().map(|line| text_columns(line) * CHAR_WIDTH);
    let width = line_widths.fold(layout.size.x, f64::max).ceil();

    // A blank line separates the caption from the picture.
    let caption_lines = if caption.is_empty() { 0 } else { caption.len() + 1 };
    let height = layout.size.y.ceil() + caption_lines as f64 * CAPTION_LINE_HEIGHT;

    Point::new(width, height).add(Point::splat(2.0 * MARGIN))
}

/// Writes the opening tag, the styles and the card. The margin lies at negative coordinates.
fn write_header(out: &mut impl Write, size: Point) -> io::Result<()> {
    let Point { x: width, y: height } = size;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="opgate" role="img" width="{width}" height="{height}" viewBox="-{MARGIN} -{MARGIN} {width} {height}">"#
    )?;
    writeln!(out, "<title>The states of a session, and the ops between them</title>")?;
    writeln!(out, "<style>\n{STYLE_SHEET}</style>")?;

    // The card is one pixel smaller than the image, so that its border isn't clipped.
    let centre = size.scale(0.5).sub(Point::splat(MARGIN));
    let card = Rect { centre, size: size.sub(Point::splat(1.0)) };
    write_rect(out, card, 12, r#"class="card""#)
}

fn write_frame(out: &mut impl Write, frame: Rect) -> io::Result<()> {
    write_rect(out, frame, 16, r#"class="frame""#)?;

    let Point { x, y } = Point::new(frame.left(), frame.top()).add(FRAME_TITLE_OFFSET);
    writeln!(out, r#"<text class="note" x="{x:.1}" y="{y:.1}">{FRAME_TITLE}</text>"#)
}

fn write_state(out: &mut impl Write, state: &DiagramState<'_>, rect: Rect) -> io::Result<()> {
    let traced_class = if state.traced { " traced" } else { "" };
    writeln!(out, r#"<g class="state{traced_class}">"#)?;

    // The style sheet uses `color` for the border, and in dark mode for the fill too.
    let BoxColours { fill, border } = state.colours();
    write_rect(out, rect, 12, &format!(r#"class="box" fill="{fill}" color="{border}""#))?;

    // A final state has a double border.
    if state.mark.has_ended() {
        let inner = Rect { size: rect.size.sub(Point::splat(7.0)), ..rect };
        write_rect(out, inner, 9, &format!(r#"fill="none" stroke="{border}""#))?;
    }

    write_label(out, rect, &state_label(state))?;
    writeln!(out, "</g>")
}

fn write_arrow(
    out: &mut impl Write,
    diagram: &Diagram<'_>,
    positioned: &PositionedArrow,
) -> io::Result<()> {
    let arrow = &diagram.arrows[positioned.index];
    let framed_class = if diagram.states[arrow.to].framed { " framed" } else { "" };
    let traced_class = if arrow.is_traced() { " traced" } else { "" };
    writeln!(out, r#"<g class="arrow{framed_class}{traced_class}">"#)?;

    let route = &positioned.route;
    write_line_and_head(out, &route.points, positioned.flow)?;
    write_rect(out, route.label, 4, r#"class="label""#)?;
    write_label(out, route.label, &arrow_label(arrow))?;
    writeln!(out, "</g>")
}

/// Draws a route's `points`. Each pair of them becomes a Bézier curve that starts and ends parallel
/// to the layout's flow, and straight lines join the curves.
fn write_line_and_head(out: &mut impl Write, points: &[Point], flow: LayoutFlow) -> io::Result<()> {
    let [.., before_tip, tip] = *points else { return Ok(()) };
    let axis = match flow {
        LayoutFlow::Rightward => Point::new(1.0, 0.0),
        LayoutFlow::Downward => Point::new(0.0, 1.0),
    };
    // This distance is negative for an arrow that points against the flow.
    let distance_along_axis =
        |from: Point, to: Point| (to.x - from.x) * axis.x + (to.y - from.y) * axis.y;

    // The line stops at the base of the arrowhead.
    let signed_head_length = ARROWHEAD_LENGTH.copysign(distance_along_axis(before_tip, tip));
    let head_base = tip.sub(axis.scale(signed_head_length));

    let mut path = String::new();
    let curve_count = points.len() / 2;
    for index in 0..curve_count {
        let start = points[2 * index];
        let end = if index + 1 == curve_count { head_base } else { points[2 * index + 1] };
        let control_offset = axis.scale(distance_along_axis(start, end) * CURVE_TENSION);

        path.push(if index == 0 { 'M' } else { 'L' });
        path += &format!(
            "{}C{} {} {}",
            format_point(start),
            format_point(start.add(control_offset)),
            format_point(end.sub(control_offset)),
            format_point(end),
        );
    }
    writeln!(out, r#"<path class="line" d="{path}"/>"#)?;

    let half_head_width = axis.transpose().scale(ARROWHEAD_LENGTH / 2.0);
    writeln!(
        out,
        r#"<path class="head" d="M{}L{}L{}Z"/>"#,
        format_point(tip),
        format_point(head_base.add(half_head_width)),
        format_point(head_base.sub(half_head_width)),
    )
}

fn format_point(point: Point) -> String {
    format!("{:.1} {:.1}", point.x, point.y)
}

fn write_rect(
    out: &mut impl Write,
    rect: Rect,
    corner_radius: u8,
    attributes: &str,
) -> io::Result<()> {
    writeln!(
        out,
        r#"<rect {attributes} x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" rx="{corner_radius}"/>"#,
        rect.left(),
        rect.top(),
        rect.size.x,
        rect.size.y,
    )
}

/// Writes the lines of a label, centred in `rect`.
fn write_label(out: &mut impl Write, rect: Rect, lines: &[LabelLine]) -> io::Result<()> {
    let x = rect.centre.x;
    let top = rect.centre.y - lines.len() as f64 * LINE_HEIGHT / 2.0;

    for (index, line) in lines.iter().enumerate() {
        let class = match line.kind {
            LabelLineKind::Name => "name",
            LabelLineKind::Note => "note",
            LabelLineKind::Trace => "trace",
        };
        // SVG positions text by its baseline, which is three quarters of the way down the line.
        let y = top + (index as f64 + 0.75) * LINE_HEIGHT;
        let text = escape_xml(&line.text);
        writeln!(out, r#"<text class="{class}" x="{x:.1}" y="{y:.1}">{text}</text>"#)?;
    }
    Ok(())
}

fn write_caption(out: &mut impl Write, caption: &[String], picture_height: f64) -> io::Result<()> {
    for (index, line) in caption.iter().enumerate() {
        // The first line is highlighted if others follow it to say what went wrong.
        let class = if index == 0 && caption.len() > 1 { "trace" } else { "name" };
        let y = picture_height + (index + 2) as f64 * CAPTION_LINE_HEIGHT - 4.0;
        writeln!(out, r#"<text class="{class}" x="0" y="{y:.1}">{}</text>"#, escape_xml(line))?;
    }
    Ok(())
}
