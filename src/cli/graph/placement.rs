//! Where each part of a diagram goes.

use layout::core::geometry::Point;

use super::diagram::{Diagram, FRAME_TITLE, Line};
use super::layers::{Link, Rect, Route, draw};
use crate::cli::output::Failure;

/// The height of a line of text, and the widths of a state's and a label's characters.
pub(super) const LINE: f64 = 16.0;
const STATE_CHARACTER: f64 = 8.5;
pub(super) const CHARACTER: f64 = 7.3;
/// The room between a frame and what it holds, and for its title.
const PADDING: f64 = 20.0;
const TITLE: f64 = 18.0;

/// A whole picture, whose corner is at the origin.
pub(super) struct Plan {
    pub size: Point,
    pub frame: Option<Rect>,
    /// With the places of the diagram's states and arrows.
    pub states: Vec<(usize, Rect)>,
    pub routes: Vec<(usize, Route)>,
}

impl Plan {
    /// The framed states are drawn downward, and then stand as one box among the rest.
    pub fn of(diagram: &Diagram<'_>) -> Result<Self, Failure> {
        if !diagram.has_frame() {
            return Self::part(diagram, false, None);
        }
        let inner = Self::part(diagram, true, None)?;
        let width = inner.size.x.max(width(FRAME_TITLE) * CHARACTER);
        let size = Point::new(width + 2.0 * PADDING, inner.size.y + 2.0 * PADDING + TITLE);
        let mut plan = Self::part(diagram, false, Some(size))?;
        let middle = plan.frame.map_or(Point::zero(), |frame| frame.middle);
        let by = middle.sub(inner.size.scale(0.5)).add(Point::new(0.0, TITLE / 2.0));
        let moved = |rect: Rect| Rect { middle: rect.middle.add(by), ..rect };
        plan.states.extend(inner.states.into_iter().map(|(place, rect)| (place, moved(rect))));
        plan.routes.extend(inner.routes.into_iter().map(|(place, route)| {
            let points = route.points.iter().map(|point| point.add(by)).collect();
            (place, Route { points, label: moved(route.label), ..route })
        }));
        Ok(plan)
    }

    /// The states inside the frame, or those outside it with a `frame` of this size.
    fn part(diagram: &Diagram<'_>, inside: bool, frame: Option<Point>) -> Result<Self, Failure> {
        let turn = |point: Point| if inside { point.transpose() } else { point };
        let is_here = |state: usize| diagram.states[state].framed == inside;
        let states: Vec<usize> = (0..diagram.states.len()).filter(|it| is_here(*it)).collect();
        let box_of = |state: Option<usize>| {
            state.and_then(|state| states.binary_search(&state).ok()).unwrap_or(states.len())
        };
        let state_size = |state: &usize| {
            let text = extent(&diagram.states[*state].label(), STATE_CHARACTER);
            turn(Point::new((text.x + 24.0).max(96.0), (text.y + 20.0).max(52.0)))
        };
        let sizes: Vec<Point> = states.iter().map(state_size).chain(frame).collect();
        let (arrows, links): (Vec<usize>, Vec<Link>) = (diagram.arrows.iter().enumerate())
            .filter(|(_, arrow)| is_here(arrow.to))
            .map(|(place, arrow)| {
                let label = turn(extent(&arrow.label(), CHARACTER).add(Point::new(8.0, 4.0)));
                (place, Link { from: box_of(arrow.from), to: box_of(Some(arrow.to)), label })
            })
            .unzip();
        let drawing = draw(&sizes, &links, box_of(Some(diagram.start())))?;
        let turned = |rect: &Rect| Rect { middle: turn(rect.middle), size: turn(rect.size) };
        let routes = drawing.routes.iter().map(|route| Route {
            points: route.points.iter().copied().map(turn).collect(),
            label: turned(&route.label),
            downward: inside,
        });
        Ok(Self {
            size: turn(drawing.size),
            frame: drawing.boxes.get(states.len()).copied(),
            states: states.iter().copied().zip(drawing.boxes.iter().map(turned)).collect(),
            routes: arrows.into_iter().zip(routes).collect(),
        })
    }
}

/// The columns that `text` takes in a font of fixed width, once it is escaped.
pub(super) fn width(text: &str) -> f64 {
    ratatui::text::Span::raw(crate::base::diagnostic::printable(text)).width() as f64
}

fn extent(lines: &[Line], character: f64) -> Point {
    let widest = lines.iter().map(|line| width(&line.text)).fold(0.0, f64::max);
    Point::new((widest * character).ceil(), lines.len() as f64 * LINE)
}
