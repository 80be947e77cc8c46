//! A diagram as SVG, on a card of its own, so that it can be read on any page.

use std::io::{self, Write};

use layout::core::geometry::Point;

use super::diagram::{Diagram, FRAME_TITLE, Line, State, Tone};
use super::layers::{Rect, Route};
use super::placement::{CHARACTER, LINE, Plan, width};
use crate::cli::output::xml;
use crate::engine::policy::Mark;

const STYLE: &str = include_str!("style.css");
const MARGIN: f64 = 24.0;
/// The length of an arrow's head.
const HEAD: f64 = 8.0;
const CAPTION_LINE: f64 = 19.0;

pub(super) fn write(out: &mut impl Write, diagram: &Diagram<'_>, plan: &Plan) -> io::Result<()> {
    let caption = &diagram.caption;
    let widest = caption.iter().map(|line| width(line) * CHARACTER).fold(plan.size.x, f64::max);
    let below = if caption.is_empty() { 0.0 } else { (caption.len() + 1) as f64 * CAPTION_LINE };
    let size =
        Point::new(widest.ceil(), plan.size.y.ceil() + below).add(Point::splat(2.0 * MARGIN));
    let Point { x, y } = size;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="opgate" role="img" width="{x}" height="{y}" viewBox="-{MARGIN} -{MARGIN} {x} {y}">"#
    )?;
    writeln!(out, "<title>The states of a session, and the ops between them</title>")?;
    writeln!(out, "<style>\n{STYLE}</style>")?;
    let middle = size.scale(0.5).sub(Point::splat(MARGIN));
    rectangle(out, Rect { middle, size: size.sub(Point::splat(1.0)) }, 12, r#"class="card""#)?;
    if let Some(frame) = plan.frame {
        rectangle(out, frame, 16, r#"class="frame""#)?;
        let Point { x, y } = frame.middle.sub(frame.size.scale(0.5)).add(Point::new(16.0, 22.0));
        writeln!(out, r#"<text class="note" x="{x:.1}" y="{y:.1}">{FRAME_TITLE}</text>"#)?;
    }
    for (place, route) in &plan.routes {
        let arrow = &diagram.arrows[*place];
        let framed = if diagram.states[arrow.to].framed { " framed" } else { "" };
        let traced = if arrow.steps.is_empty() { "" } else { " traced" };
        writeln!(out, r#"<g class="arrow{framed}{traced}">"#)?;
        curve(out, route)?;
        rectangle(out, route.label, 4, r#"class="label""#)?;
        lines(out, route.label, &arrow.label())?;
        writeln!(out, "</g>")?;
    }
    for (place, rect) in &plan.states {
        state(out, &diagram.states[*place], *rect)?;
    }
    for (place, line) in caption.iter().enumerate() {
        let y = plan.size.y + (place + 2) as f64 * CAPTION_LINE - 4.0;
        let class = if place == 0 && caption.len() > 1 { "trace" } else { "name" };
        writeln!(out, r#"<text class="{class}" x="0" y="{y:.1}">{}</text>"#, xml(line))?;
    }
    writeln!(out, "</svg>")
}

fn state(out: &mut impl Write, state: &State<'_>, rect: Rect) -> io::Result<()> {
    let (fill, edge) = state.colours();
    writeln!(out, r#"<g class="state{}">"#, if state.traced { " traced" } else { "" })?;
    // On a dark card the inside is a tint of `color`.
    rectangle(out, rect, 12, &format!(r#"class="box" fill="{fill}" color="{edge}""#))?;
    if state.mark == Mark::Final {
        let ring = Rect { size: rect.size.sub(Point::splat(7.0)), ..rect };
        rectangle(out, ring, 9, &format!(r#"fill="none" stroke="{edge}""#))?;
    }
    lines(out, rect, &state.label())?;
    writeln!(out, "</g>")
}

fn curve(out: &mut impl Write, route: &Route) -> io::Result<()> {
    let [.., before, tip] = route.points[..] else { return Ok(()) };
    let axis = if route.downward { Point::new(0.0, 1.0) } else { Point::new(1.0, 0.0) };
    let along = |from: Point, to: Point| (to.x - from.x) * axis.x + (to.y - from.y) * axis.y;
    let neck = tip.sub(axis.scale(HEAD.copysign(along(before, tip))));
    let at = |point: Point| format!("{:.1} {:.1}", point.x, point.y);
    let bends = route.points.chunks_exact(2).enumerate().map(|(place, pair)| {
        let (from, to) =
            (pair[0], if 2 * place + 2 == route.points.len() { neck } else { pair[1] });
        let pull = axis.scale(along(from, to) * 0.55);
        let verb = if place == 0 { 'M' } else { 'L' };
        format!("{verb}{}C{} {} {}", at(from), at(from.add(pull)), at(to.sub(pull)), at(to))
    });
    writeln!(out, r#"<path class="line" d="{}"/>"#, bends.collect::<String>())?;
    let wing = axis.transpose().scale(HEAD / 2.0);
    let (left, right) = (at(neck.add(wing)), at(neck.sub(wing)));
    writeln!(out, r#"<path class="head" d="M{}L{left}L{right}Z"/>"#, at(tip))
}

fn rectangle(out: &mut impl Write, rect: Rect, radius: u8, look: &str) -> io::Result<()> {
    let (Point { x, y }, size) = (rect.middle.sub(rect.size.scale(0.5)), rect.size);
    writeln!(
        out,
        r#"<rect {look} x="{x:.1}" y="{y:.1}" width="{:.1}" height="{:.1}" rx="{radius}"/>"#,
        size.x, size.y
    )
}

fn lines(out: &mut impl Write, within: Rect, lines: &[Line]) -> io::Result<()> {
    let top = within.middle.y - lines.len() as f64 * LINE / 2.0;
    for (place, Line { text, tone }) in lines.iter().enumerate() {
        let class = match tone {
            Tone::Name => "name",
            Tone::Note => "note",
            Tone::Trace => "trace",
        };
        let (x, y) = (within.middle.x, top + (place as f64 + 0.75) * LINE);
        writeln!(out, r#"<text class="{class}" x="{x:.1}" y="{y:.1}">{}</text>"#, xml(text))?;
    }
    Ok(())
}
