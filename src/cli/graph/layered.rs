//! Lays out boxes and labelled links in layers, by the method of Sugiyama, Tagawa and Toda.
//!
//! The layers are columns, from left to right. Boxes go in the even layers and labels in the odd
//! ones. A link has a *slot* in every layer that it crosses, and bends only in the gaps between
//! layers, so it never runs over a box or another label. A link that skips a box looks like this:
//!
//! ```text
//! layer:   0        1         2        3        4
//!        [box] - [label] - [empty] - [empty] - [box]
//! ```
//!
//! [`lay_out`] works in these steps:
//!
//! 1. Give each box a layer.
//! 2. Make the slots ([`slots`]).
//! 3. Give each slot its `y` ([`vertical`]).
//! 4. Give each layer its `x`.
//! 5. Route each link through its slots.

mod slots;
mod vertical;

use layout::core::geometry::Point;
use petgraph::graph::DiGraph;
use petgraph::visit::DfsPostOrder;

use slots::{Chain, MAX_SLOTS, SlotGraph};
pub(super) use slots::{Link, Rect, TooLargeError};

/// The narrowest and the widest gap between two layers.
const MIN_GAP: f64 = 24.0;
const MAX_GAP: f64 = 3.0 * MIN_GAP;

/// The finished layout, whose top left corner is at the origin.
pub(super) struct LayeredLayout {
    pub size: Point,
    /// The boxes, in the order in which their sizes were given.
    pub boxes: Vec<Rect>,
    /// The routes, in the order in which the links were given.
    pub routes: Vec<LinkRoute>,
}

/// The path of one link, and the position of its label.
pub(super) struct LinkRoute {
    /// The points from tail to head, in pairs. The two points of a pair are joined by a curve
    /// across a gap. A straight line across a layer leads from each pair to the next.
    pub points: Vec<Point>,
    pub label: Rect,
}

/// The horizontal extent of one layer.
#[derive(Clone, Copy)]
struct LayerExtent {
    left: f64,
    right: f64,
}

/// Lays out boxes of the given sizes, and the links between them. The search that orders the boxes
/// starts from `first_box`. No link may lead from a box to itself.
pub(super) fn lay_out(
    box_sizes: &[Point],
    links: &[Link],
    first_box: usize,
) -> Result<LayeredLayout, TooLargeError> {
    let layers = assign_layers(box_sizes.len(), links, first_box);
    let link_slot_count: usize =
        links.iter().map(|link| layers[link.from].abs_diff(layers[link.to]) - 1).sum();
    if box_sizes.len() + link_slot_count > MAX_SLOTS {
        return Err(TooLargeError);
    }

    let mut graph = SlotGraph::new(box_sizes, &layers, links);
    let height = vertical::position_slots(&mut graph, box_sizes.len())?;
    let extents = position_layers(&mut graph);

    let mut routes = Vec::new();
    for (link, chain) in links.iter().zip(&graph.chains) {
        routes.push(route_link(&graph, &extents, link, chain));
    }

    let width = extents.last().map_or(0.0, |extent| extent.right);
    let boxes = graph.slots[..box_sizes.len()].iter().map(|slot| slot.rect).collect();
    Ok(LayeredLayout { size: Point::new(width, height), boxes, routes })
}

/// Returns the layer of each box, which is an even number.
///
/// The boxes are taken in reverse postorder of a depth-first search, and each goes two layers to
/// the right of its neighbours that already have a layer. So linked boxes never share a layer, and
/// only a link that closes a cycle points to the left.
fn assign_layers(box_count: usize, links: &[Link], first_box: usize) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<_> = (0..box_count).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(links.iter().map(|link| (nodes[link.from], nodes[link.to])));

    // The search restarts from every box, to find those that `first_box` doesn't lead to.
    let mut search = DfsPostOrder::empty(&graph);
    let mut postorder = Vec::new();
    for root in std::iter::once(nodes[first_box]).chain(nodes) {
        search.move_to(root);
        while let Some(node) = search.next(&graph) {
            postorder.push(node);
        }
    }

    let mut layers: Vec<Option<usize>> = vec![None; box_count];
    for node in postorder.into_iter().rev() {
        let neighbours = graph.neighbors_undirected(node);
        let rightmost = neighbours.filter_map(|neighbour| layers[neighbour.index()]).max();
        layers[node.index()] = Some(rightmost.map_or(0, |layer| layer + 2));
    }
    layers.into_iter().map(Option::unwrap_or_default).collect()
}

/// Gives each slot its `x`, and returns the extent of each layer.
fn position_layers(graph: &mut SlotGraph) -> Vec<LayerExtent> {
    let layer_count = graph.slots.iter().map(|slot| slot.layer + 1).max().unwrap_or_default();
    let mut widths = vec![0.0_f64; layer_count];
    for slot in &graph.slots {
        widths[slot.layer] = widths[slot.layer].max(slot.rect.size.x);
    }

    // The gap after a layer widens when a link has to climb far within it, so that the curve isn't
    // too steep. A link can meet a tall box off its centre, which saves some of the climb.
    let mut gaps = vec![MIN_GAP; layer_count];
    for segment in &graph.segments {
        let left = &graph.slots[segment.left];
        let right = &graph.slots[segment.right];
        let slack = (left.rect.size.y - right.rect.size.y).abs() / 2.0;
        let climb = (left.rect.centre.y - right.rect.centre.y).abs() - slack;
        let wanted_gap = (MIN_GAP + climb / 4.0).min(MAX_GAP).round();
        gaps[left.layer] = gaps[left.layer].max(wanted_gap);
    }

    let mut extents = Vec::new();
    let mut left = 0.0;
    for (width, gap) in widths.into_iter().zip(gaps) {
        extents.push(LayerExtent { left, right: left + width });
        left += width + gap;
    }

    for slot in &mut graph.slots {
        let extent = extents[slot.layer];
        slot.rect.centre.x = f64::midpoint(extent.left, extent.right);
    }
    extents
}

fn route_link(graph: &SlotGraph, extents: &[LayerExtent], link: &Link, chain: &Chain) -> LinkRoute {
    let left_box = graph.slots[chain.left_box].rect;
    let right_box = graph.slots[chain.right_box].rect;

    let mut points = vec![Point::new(left_box.right(), vertical::left_port_y(graph, chain))];
    for slot in &graph.slots[chain.between.clone()] {
        let extent = extents[slot.layer];
        points.push(Point::new(extent.left, slot.rect.centre.y));
        points.push(Point::new(extent.right, slot.rect.centre.y));
    }
    points.push(Point::new(right_box.left(), vertical::right_port_y(graph, chain)));

    if link.from != chain.left_box {
        points.reverse();
    }
    LinkRoute { points, label: graph.slots[chain.label].rect }
}
