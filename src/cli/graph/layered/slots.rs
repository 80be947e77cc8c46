//! The data that the layered layout works on.
//!
//! A *slot* is the room that one thing takes in one layer: a box, a label, or a link that only
//! passes through. Each link is a *chain* of slots, one per layer, and a *segment* joins two
//! neighbouring slots of a chain.

use std::ops::Range;

use layout::core::geometry::Point;

/// With more slots than this, the picture would be unreadable and slow to lay out.
pub(super) const MAX_SLOTS: usize = 400;
/// The distance that links keep from the corners of a box.
pub(super) const CORNER_MARGIN: f64 = 16.0;
/// The height that a box needs for each link on one of its sides.
const PORT_SPACING: f64 = 10.0;
/// The width and height of a slot that a link only passes through.
const EMPTY_SLOT_SIZE: f64 = 8.0;

#[derive(Debug, thiserror::Error)]
#[error("this lifecycle is too large to draw as SVG: use `--format dot`")]
pub(in crate::cli::graph) struct TooLargeError;

/// A rectangle, given by its centre and its size.
#[derive(Clone, Copy)]
pub(in crate::cli::graph) struct Rect {
    pub centre: Point,
    pub size: Point,
}

/// An arrow between two boxes, which are given by their indexes.
pub(in crate::cli::graph) struct Link {
    pub from: usize,
    pub to: usize,
    pub label_size: Point,
}

/// All the slots of a layout, and how they are joined.
pub(super) struct SlotGraph {
    /// The boxes come first, so a box's index is also the index of its slot.
    pub slots: Vec<LayerSlot>,
    /// One chain for each link, in the same order.
    pub chains: Vec<Chain>,
    pub segments: Vec<ChainSegment>,
}

pub(super) struct LayerSlot {
    pub layer: usize,
    pub rect: Rect,
}

/// The indexes of one link's slots, from left to right whichever way the link points.
pub(super) struct Chain {
    pub left_box: usize,
    /// The slots between the two boxes. There is always at least one.
    pub between: Range<usize>,
    pub right_box: usize,
    /// The slot among `between` that holds the label. It is next to the link's tail.
    pub label: usize,
}

/// The indexes of two joined slots in neighbouring layers.
#[derive(Clone, Copy)]
pub(super) struct ChainSegment {
    pub left: usize,
    pub right: usize,
}

impl SlotGraph {
    /// Makes the slots for boxes in the given `layers`, and for `links`. All are at the origin.
    pub fn new(box_sizes: &[Point], layers: &[usize], links: &[Link]) -> Self {
        let mut graph = Self { slots: Vec::new(), chains: Vec::new(), segments: Vec::new() };
        for (&size, &layer) in box_sizes.iter().zip(layers) {
            graph.add_slot(layer, size);
        }
        for link in links {
            graph.add_chain(link);
        }

        // Each box must be tall enough for the links on its busier side.
        for (index, slot) in graph.slots[..box_sizes.len()].iter_mut().enumerate() {
            let on_left = graph.chains.iter().filter(|chain| chain.right_box == index).count();
            let on_right = graph.chains.iter().filter(|chain| chain.left_box == index).count();
            let min_height = CORNER_MARGIN + on_left.max(on_right) as f64 * PORT_SPACING;
            slot.rect.size.y = slot.rect.size.y.max(min_height);
        }
        graph
    }

    fn add_slot(&mut self, layer: usize, size: Point) {
        self.slots.push(LayerSlot { layer, rect: Rect { centre: Point::zero(), size } });
    }

    fn add_chain(&mut self, link: &Link) {
        let points_right = self.slots[link.from].layer < self.slots[link.to].layer;
        let left_box = if points_right { link.from } else { link.to };
        let right_box = if points_right { link.to } else { link.from };

        let first = self.slots.len();
        for layer in self.slots[left_box].layer + 1..self.slots[right_box].layer {
            self.add_slot(layer, Point::splat(EMPTY_SLOT_SIZE));
        }
        let between = first..self.slots.len();

        let label = if points_right { between.start } else { between.end - 1 };
        self.slots[label].rect.size = link.label_size;

        let mut left = left_box;
        for right in between.clone().chain([right_box]) {
            self.segments.push(ChainSegment { left, right });
            left = right;
        }
        self.chains.push(Chain { left_box, between, right_box, label });
    }
}

impl ChainSegment {
    /// Returns the slot that this segment joins to `slot`, if it touches `slot` at all.
    pub fn other_end(self, slot: usize) -> Option<usize> {
        if slot == self.left {
            Some(self.right)
        } else if slot == self.right {
            Some(self.left)
        } else {
            None
        }
    }
}

impl Rect {
    pub fn left(&self) -> f64 {
        self.centre.x - self.size.x / 2.0
    }

    pub fn right(&self) -> f64 {
        self.centre.x + self.size.x / 2.0
    }

    pub fn top(&self) -> f64 {
        self.centre.y - self.size.y / 2.0
    }

    pub fn bottom(&self) -> f64 {
        self.centre.y + self.size.y / 2.0
    }
}
