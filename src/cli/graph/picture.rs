//! Measures a diagram's states and labels, and gives each its position in the SVG picture.
//!
//! The states inside the frame are laid out first, from top to bottom. The whole frame then counts
//! as one box among the other states, which are laid out from left to right. Lengths are in pixels.

use layout::core::geometry::Point;

use super::diagram::{Diagram, DiagramState, FRAME_TITLE};
use super::label::{LabelLine, arrow_label, state_label};
use super::layered::{self, Link, LinkRoute, Rect, TooLargeError};
use crate::base::diagnostic::printable;

pub(super) const LINE_HEIGHT: f64 = 16.0;
/// The width of a character in an arrow's label or the caption. The font is monospaced.
pub(super) const CHAR_WIDTH: f64 = 7.3;
/// The width of a character in a state's box, whose font is larger.
const STATE_CHAR_WIDTH: f64 = 8.5;

const MIN_STATE_SIZE: Point = Point { x: 96.0, y: 52.0 };
/// How much wider and taller than its text a state's box is.
const STATE_PADDING: Point = Point { x: 24.0, y: 20.0 };
/// How much wider and taller than its text an arrow's label is.
const LABEL_PADDING: Point = Point { x: 8.0, y: 4.0 };
/// The space between the frame and its contents, on each side.
const FRAME_PADDING: f64 = 20.0;
const FRAME_TITLE_HEIGHT: f64 = 18.0;

/// The positions of everything in a picture, whose top left corner is at the origin.
pub(super) struct PictureLayout {
    pub size: Point,
    pub frame: Option<Rect>,
    pub states: Vec<PositionedState>,
    pub arrows: Vec<PositionedArrow>,
}

pub(super) struct PositionedState {
    /// The index in [`Diagram::states`].
    pub index: usize,
    pub rect: Rect,
}

pub(super) struct PositionedArrow {
    /// The index in [`Diagram::arrows`].
    pub index: usize,
    pub route: LinkRoute,
    pub flow: LayoutFlow,
}

/// The direction in which the layers of a layout follow each other.
#[derive(Clone, Copy)]
pub(super) enum LayoutFlow {
    Rightward,
    Downward,
}

/// One of the two groups of states that are laid out separately.
#[derive(Clone, Copy)]
enum StateGroup {
    InsideFrame,
    OutsideFrame { frame_size: Option<Point> },
}

impl PictureLayout {
    pub fn new(diagram: &Diagram<'_>) -> Result<Self, TooLargeError> {
        if !diagram.has_frame() {
            return lay_out_group(diagram, StateGroup::OutsideFrame { frame_size: None });
        }

        let inside = lay_out_group(diagram, StateGroup::InsideFrame)?;
        let content_width = inside.size.x.max(text_columns(FRAME_TITLE) * CHAR_WIDTH);
        let frame_size = Some(Point::new(
            content_width + 2.0 * FRAME_PADDING,
            inside.size.y + 2.0 * FRAME_PADDING + FRAME_TITLE_HEIGHT,
        ));
        let mut picture = lay_out_group(diagram, StateGroup::OutsideFrame { frame_size })?;

        // The inner layout is centred in the frame, below its title.
        let frame_centre = picture.frame.map_or(Point::zero(), |frame| frame.centre);
        let below_title = Point::new(0.0, FRAME_TITLE_HEIGHT / 2.0);
        let offset = frame_centre.sub(inside.size.scale(0.5)).add(below_title);
        picture.insert_at(offset, inside);
        Ok(picture)
    }

    /// Adds the states and arrows of `other`, moved by `offset`.
    fn insert_at(&mut self, offset: Point, other: Self) {
        for mut state in other.states {
            state.rect.centre = state.rect.centre.add(offset);
            self.states.push(state);
        }

        for mut arrow in other.arrows {
            for point in &mut arrow.route.points {
                *point = point.add(offset);
            }
            arrow.route.label.centre = arrow.route.label.centre.add(offset);
            self.arrows.push(arrow);
        }
    }
}

impl LayoutFlow {
    /// Converts between the picture's coordinates and those of [`layered`], in either direction.
    /// That module always flows rightward, so a downward layout swaps `x` and `y`.
    fn orient(self, point: Point) -> Point {
        match self {
            Self::Rightward => point,
            Self::Downward => point.transpose(),
        }
    }

    fn orient_rect(self, rect: Rect) -> Rect {
        Rect { centre: self.orient(rect.centre), size: self.orient(rect.size) }
    }
}

/// Lays out one group of states, and the arrows that end in them.
fn lay_out_group(diagram: &Diagram<'_>, group: StateGroup) -> Result<PictureLayout, TooLargeError> {
    let (flow, frame_size) = match group {
        StateGroup::InsideFrame => (LayoutFlow::Downward, None),
        StateGroup::OutsideFrame { frame_size } => (LayoutFlow::Rightward, frame_size),
    };
    let is_in_group =
        |state: usize| diagram.states[state].framed == matches!(group, StateGroup::InsideFrame);

    // There is a box for each state in the group, and then one for the frame, if there is a frame.
    // That last box stands for every state that is not in the group.
    let states: Vec<usize> =
        (0..diagram.states.len()).filter(|state| is_in_group(*state)).collect();
    let frame_box = states.len();
    let box_of = |state: usize| states.binary_search(&state).unwrap_or(frame_box);
    let mut box_sizes: Vec<Point> =
        states.iter().map(|state| flow.orient(state_size(&diagram.states[*state]))).collect();
    box_sizes.extend(frame_size);

    let mut arrow_indexes = Vec::new();
    let mut links = Vec::new();
    for (index, arrow) in diagram.arrows.iter().enumerate() {
        if is_in_group(arrow.to) {
            let label_size = text_size(&arrow_label(arrow), CHAR_WIDTH).add(LABEL_PADDING);
            arrow_indexes.push(index);
            links.push(Link {
                from: arrow.from.map_or(frame_box, box_of),
                to: box_of(arrow.to),
                label_size: flow.orient(label_size),
            });
        }
    }

    let layout = layered::lay_out(&box_sizes, &links, box_of(diagram.initial_state_index()))?;

    let mut picture = PictureLayout {
        size: flow.orient(layout.size),
        frame: layout.boxes.get(frame_box).copied(),
        states: Vec::new(),
        arrows: Vec::new(),
    };
    for (index, rect) in states.into_iter().zip(layout.boxes) {
        picture.states.push(PositionedState { index, rect: flow.orient_rect(rect) });
    }
    for (index, route) in arrow_indexes.into_iter().zip(layout.routes) {
        let points = route.points.into_iter().map(|point| flow.orient(point)).collect();
        let route = LinkRoute { points, label: flow.orient_rect(route.label) };
        picture.arrows.push(PositionedArrow { index, route, flow });
    }
    Ok(picture)
}

fn state_size(state: &DiagramState<'_>) -> Point {
    let padded = text_size(&state_label(state), STATE_CHAR_WIDTH).add(STATE_PADDING);
    Point::new(padded.x.max(MIN_STATE_SIZE.x), padded.y.max(MIN_STATE_SIZE.y))
}

fn text_size(lines: &[LabelLine], char_width: f64) -> Point {
    let columns = lines.iter().map(|line| text_columns(&line.text)).fold(0.0, f64::max);
    Point::new((columns * char_width).ceil(), lines.len() as f64 * LINE_HEIGHT)
}

/// Returns how many columns `text` takes in a monospaced font, once control characters are escaped.
pub(super) fn text_columns(text: &str) -> f64 {
    ratatui::text::Span::raw(printable(text)).width() as f64
}
