//! The vertical part of the layered layout: the order and spacing of the slots in each layer, and
//! the *ports*, which are the points where links meet the sides of boxes.
//!
//! The `layout-rs` crate does the ordering and spacing.

use std::collections::BTreeMap;

use layout::backends::svg::SVGWriter;
use layout::core::base::Orientation;
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::slots::{
    CORNER_MARGIN, Chain, ChainSegment, LayerSlot, MAX_SLOTS, Rect, SlotGraph, TooLargeError,
};

/// The space between two slots in one layer.
const SLOT_SPACING: f64 = 20.0;
/// The search for an order with few crossings takes time that is cubic in a layer's slots.
const MAX_SLOTS_PER_LAYER: usize = 40;
const MAX_ATTEMPTS: usize = 16;
/// How many times its own height a box may grow to, so that its links can run straight.
const MAX_STRETCH: f64 = 3.0;

/// How untidy an arrangement is. Crossings count first, and bends break a tie.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ArrangementCost {
    crossings: usize,
    /// The total vertical distance that the segments cover.
    bends: u64,
}

/// Gives each slot its `y`, with the highest slot's top at zero, and returns the total height.
pub(super) fn position_slots(
    graph: &mut SlotGraph,
    box_count: usize,
) -> Result<f64, TooLargeError> {
    let attempts = count_attempts(&graph.slots)?;
    let best_ys = (0..attempts)
        .map(|attempt| arrange(graph, attempt as u64))
        .min_by_key(|ys| arrangement_cost(graph, ys))
        .unwrap_or_default();
    for (slot, y) in graph.slots.iter_mut().zip(best_ys) {
        slot.rect.centre.y = y;
    }

    for index in 0..box_count {
        stretch_box(graph, index);
    }

    let top = graph.slots.iter().map(|slot| slot.rect.top()).fold(f64::INFINITY, f64::min);
    for slot in &mut graph.slots {
        slot.rect.centre.y -= top;
    }
    Ok(graph.slots.iter().map(|slot| slot.rect.bottom()).fold(0.0, f64::max))
}

/// Returns how many arrangements to try.
///
/// The result of `layout-rs` depends on the order in which it is given the slots, so it pays to try
/// several orders. A small drawing gets as many tries as fit in the time that the largest allowed
/// drawing takes for one.
fn count_attempts(slots: &[LayerSlot]) -> Result<usize, TooLargeError> {
    // This adds up to the sum of the cubes of the layers' sizes.
    let mut work = 0;
    for slot in slots {
        let layer_size = slots.iter().filter(|other| other.layer == slot.layer).count();
        if layer_size > MAX_SLOTS_PER_LAYER {
            return Err(TooLargeError);
        }
        work += layer_size.pow(2);
    }

    let affordable = (MAX_SLOTS / slots.len()).min(MAX_SLOTS_PER_LAYER.pow(3) / work);
    Ok(affordable.clamp(1, MAX_ATTEMPTS))
}

/// Runs `layout-rs` once, and returns the `y` of each slot. Each `attempt` shuffles the slots in a
/// different way, and attempt 0 keeps their order.
fn arrange(graph: &SlotGraph, attempt: u64) -> Vec<f64> {
    /// The multiplier of Knuth's multiplicative hash, which gives the same shuffle on every
    /// machine.
    const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut order: Vec<usize> = (0..graph.slots.len()).collect();
    order.sort_by_key(|index| (*index as u64 * attempt).wrapping_mul(HASH_MULTIPLIER));

    // This graph has its layers from top to bottom, so `x` and `y` are swapped going in and out.
    let mut visual = VisualGraph::new(Orientation::TopToBottom);
    visual.dag.set_validate(false);
    let mut handles = BTreeMap::new();
    for index in order {
        let size = graph.slots[index].rect.size.transpose();
        handles.insert(index, visual.add_node(blank_element(size)));
    }

    // For each new edge, `layout-rs` searches every path from its head for a cycle. When the edges
    // are added layer by layer, no such paths exist yet.
    let mut segments = graph.segments.clone();
    segments.sort_by_key(|segment| graph.slots[segment.left].layer);
    for segment in segments {
        visual.add_edge(Arrow::invisible(), handles[&segment.left], handles[&segment.right]);
    }

    // The flags are for debugging and for turning steps off. The SVG that it renders is dropped.
    visual.do_it(false, false, false, &mut SVGWriter::new());
    handles.values().map(|handle| visual.pos(*handle).center().x.round()).collect()
}

/// Makes a `layout-rs` box of the given size, with a margin of [`SLOT_SPACING`].
fn blank_element(size: Point) -> Element {
    let shape = ShapeKind::new_box("");
    let element = Element::create(shape, StyleAttr::simple(), Orientation::TopToBottom, size);
    let pos = Position::new(Point::zero(), size, Point::zero(), Point::splat(SLOT_SPACING));
    Element { pos, ..element }
}

fn arrangement_cost(graph: &SlotGraph, ys: &[f64]) -> ArrangementCost {
    let starts_above_and_ends_below = |a: &ChainSegment, b: &ChainSegment| {
        let share_a_gap = graph.slots[a.left].layer == graph.slots[b.left].layer;
        share_a_gap && ys[a.left] < ys[b.left] && ys[a.right] > ys[b.right]
    };

    let mut crossings = 0;
    let mut bends = 0.0;
    for segment in &graph.segments {
        let others = graph.segments.iter();
        crossings += others.filter(|other| starts_above_and_ends_below(segment, other)).count();
        bends += (ys[segment.left] - ys[segment.right]).abs();
    }
    ArrangementCost { crossings, bends: bends as u64 }
}

/// Moves and stretches a box so that all of its links can meet it without bending. The box stays as
/// it is if it would grow too tall, or come too close to another slot.
fn stretch_box(graph: &mut SlotGraph, index: usize) {
    let mut top = f64::INFINITY;
    let mut bottom = f64::NEG_INFINITY;
    for neighbour in graph.segments.iter().filter_map(|segment| segment.other_end(index)) {
        let y = graph.slots[neighbour].rect.centre.y;
        top = top.min(y - CORNER_MARGIN);
        bottom = bottom.max(y + CORNER_MARGIN);
    }
    let has_links = top < bottom;
    if !has_links {
        return;
    }

    let slot = &graph.slots[index];
    let new_y = f64::midpoint(top, bottom);
    let new_height = (bottom - top).max(slot.rect.size.y);
    let is_too_tall = new_height > MAX_STRETCH * slot.rect.size.y;
    let is_too_close = graph.slots.iter().enumerate().any(|(other_index, other)| {
        let distance = (other.rect.centre.y - new_y).abs() - (other.rect.size.y + new_height) / 2.0;
        other_index != index && other.layer == slot.layer && distance < SLOT_SPACING / 2.0
    });

    if !is_too_tall && !is_too_close {
        let rect = &mut graph.slots[index].rect;
        rect.centre.y = new_y;
        rect.size.y = new_height;
    }
}

/// Returns the `y` at which `chain` meets the box at its left end.
pub(super) fn left_port_y(graph: &SlotGraph, chain: &Chain) -> f64 {
    let approach_y = |chain: &Chain| graph.slots[chain.between.start].rect.centre.y;
    let same_side = graph.chains.iter().filter(|other| other.left_box == chain.left_box);
    let approach_ys: Vec<f64> = same_side.map(approach_y).collect();
    port_y(graph.slots[chain.left_box].rect, approach_y(chain), &approach_ys)
}

/// Returns the `y` at which `chain` meets the box at its right end.
pub(super) fn right_port_y(graph: &SlotGraph, chain: &Chain) -> f64 {
    let approach_y = |chain: &Chain| graph.slots[chain.between.end - 1].rect.centre.y;
    let same_side = graph.chains.iter().filter(|other| other.right_box == chain.right_box);
    let approach_ys: Vec<f64> = same_side.map(approach_y).collect();
    port_y(graph.slots[chain.right_box].rect, approach_y(chain), &approach_ys)
}

/// Returns the port on one side of `rect` for a link that comes from the height `approach_y`.
/// `all_approach_ys` has that height for every link on the same side, including this one.
///
/// The links run straight if all of them can. Otherwise their ports are spread evenly along the
/// side, in the order of their heights, so that they don't cross.
fn port_y(rect: Rect, approach_y: f64, all_approach_ys: &[f64]) -> f64 {
    let max_offset = rect.size.y / 2.0 - CORNER_MARGIN + 1.0;
    if all_approach_ys.iter().all(|y| (y - rect.centre.y).abs() <= max_offset) {
        return approach_y;
    }

    let links_above = all_approach_ys.iter().filter(|y| **y < approach_y).count();
    let fraction_down = (links_above as f64 + 0.5) / all_approach_ys.len() as f64;
    rect.centre.y + (rect.size.y - CORNER_MARGIN) * (fraction_down - 0.5)
}
