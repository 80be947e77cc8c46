//! A layered drawing, after Sugiyama, Tagawa and Toda.
//!
//! Boxes and labels take turns in the layers. An arrow has a slot in each layer that it crosses,
//! and bends only between layers, so it never runs over a box or another label. `layout-rs`
//! orders and spaces the slots of each layer.

use std::collections::BTreeMap;

use layout::backends::svg::SVGWriter;
use layout::core::base::Orientation;
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow as Joint, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use crate::cli::output::Failure;

/// The room between layers, at the least, and between the slots of one.
const GAP: f64 = 24.0;
const SPACING: f64 = 20.0;
/// How far from a box's corners arrows meet it, and how far apart, at the least.
const CORNER: f64 = 16.0;
const PITCH: f64 = 10.0;
/// Past so many slots, in all or in one layer, the picture is no use, and is slow to find: the
/// search for few crossings is cubic in a layer's slots.
const MOST_SLOTS: usize = 400;
const MOST_ABREAST: usize = 40;
const TOO_LARGE: &str = "this lifecycle is too large to draw as SVG: use `--format dot`";

/// A box, by its middle.
#[derive(Clone, Copy)]
pub(super) struct Rect {
    pub middle: Point,
    pub size: Point,
}

/// The way of an arrow.
pub(super) struct Route {
    /// From its tail to its head, in pairs that are joined by a bend. Between pairs it is straight.
    pub points: Vec<Point>,
    pub label: Rect,
    /// Whether its layers are rows, and not columns.
    pub downward: bool,
}

/// An arrow between two boxes, with the size of its label.
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    pub label: Point,
}

impl Link {
    fn other_end(&self, end: usize) -> Option<usize> {
        [self.from, self.to].contains(&end).then(|| self.from + self.to - end)
    }
}

/// Boxes and links, with the layers along `x`.
pub(super) struct Drawing {
    pub size: Point,
    pub boxes: Vec<Rect>,
    pub routes: Vec<Route>,
}

/// A box, a label, or a place where an arrow crosses a layer.
struct Slot {
    layer: usize,
    rect: Rect,
}

impl Slot {
    /// Its top and its bottom.
    fn span(&self) -> [f64; 2] {
        [-0.5, 0.5].map(|side| self.rect.middle.y + side * self.rect.size.y)
    }
}

pub(super) fn draw(sizes: &[Point], links: &[Link], start: usize) -> Result<Drawing, Failure> {
    let layers = layers(sizes.len(), links, start);
    let crossed = links.iter().map(|link| layers[link.from].abs_diff(layers[link.to]) - 1);
    if sizes.len() + crossed.sum::<usize>() > MOST_SLOTS {
        return Err(TOO_LARGE.into());
    }
    let slot = |layer, size| Slot { layer, rect: Rect { middle: Point::zero(), size } };
    let mut slots: Vec<Slot> = layers.iter().zip(sizes).map(|(at, it)| slot(*at, *it)).collect();
    for (place, slot) in slots.iter_mut().enumerate() {
        let others = links.iter().filter_map(|link| link.other_end(place));
        let (before, after): (Vec<_>, Vec<_>) = others.partition(|it| layers[*it] < slot.layer);
        let ports = before.len().max(after.len()) as f64;
        slot.rect.size.y = slot.rect.size.y.max(CORNER + ports * PITCH);
    }
    // Each link's slots in the order of the layers, and which of them is its label.
    let (mut chains, mut labels) = (Vec::<Vec<usize>>::new(), Vec::<usize>::new());
    for link in links {
        let mut ends = [link.from, link.to];
        ends.sort_by_key(|end| layers[*end]);
        let (first, last) = (layers[ends[0]], layers[ends[1]]);
        let labelled = if ends[0] == link.from { first + 1 } else { last - 1 };
        labels.push(slots.len() + labelled - first - 1);
        let between = slots.len()..slots.len() + last - first - 1;
        let size = |layer| if layer == labelled { link.label } else { Point::splat(8.0) };
        slots.extend((first + 1..last).map(|layer| slot(layer, size(layer))));
        chains.push([ends[0]].into_iter().chain(between).chain([ends[1]]).collect());
    }
    let joints: Vec<&[usize]> = chains.iter().flat_map(|chain| chain.windows(2)).collect();
    spread(&mut slots, &joints)?;
    (0..sizes.len()).for_each(|place| stretch(&mut slots, place, &joints));
    let top = slots.iter().map(|slot| slot.span()[0]).fold(f64::INFINITY, f64::min);
    slots.iter_mut().for_each(|slot| slot.rect.middle.y -= top);
    let height = slots.iter().map(|slot| slot.span()[1]).fold(0.0, f64::max);
    let ends = ports(&slots, &chains);
    let bands = stack(&mut slots, &joints);
    let route = |place: usize| {
        let (link, chain, [out, back]) = (&links[place], &chains[place], ends[place]);
        let (first, last) = (&slots[chain[0]], &slots[chain[chain.len() - 1]]);
        let mut points = vec![Point::new(first.rect.middle.x + first.rect.size.x / 2.0, out)];
        for Slot { layer, rect } in chain[1..chain.len() - 1].iter().map(|slot| &slots[*slot]) {
            points.extend(bands[*layer].map(|x| Point::new(x, rect.middle.y)));
        }
        points.push(Point::new(last.rect.middle.x - last.rect.size.x / 2.0, back));
        if chain[0] != link.from {
            points.reverse();
        }
        Route { points, label: slots[labels[place]].rect, downward: false }
    };
    Ok(Drawing {
        size: Point::new(bands.last().map_or(0.0, |[_, end]| *end), height),
        routes: (0..links.len()).map(route).collect(),
        boxes: slots[..sizes.len()].iter().map(|slot| slot.rect).collect(),
    })
}

/// The layer of each box, which is even. Only links that close a cycle lead to an earlier one.
fn layers(count: usize, links: &[Link], start: usize) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<_> = (0..count).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(links.iter().map(|link| (nodes[link.from], nodes[link.to])));
    let (mut search, mut finished) = (DfsPostOrder::empty(&graph), Vec::new());
    for root in [NodeIndex::new(start)].into_iter().chain(nodes) {
        search.move_to(root);
        finished.extend(std::iter::from_fn(|| search.next(&graph)));
    }
    let mut layers: Vec<Option<usize>> = vec![None; count];
    for node in finished.into_iter().rev() {
        let before = graph.neighbors_undirected(node).filter_map(|other| layers[other.index()]);
        layers[node.index()] = Some(before.max().map_or(0, |latest| latest + 2));
    }
    layers.into_iter().map(Option::unwrap_or_default).collect()
}

/// Gives each slot its `y`. What `layout-rs` finds depends on the order in which it gets the
/// slots, so a small drawing tries several, and keeps that with the fewest crossings, then bends.
fn spread(slots: &mut [Slot], joints: &[&[usize]]) -> Result<(), Failure> {
    let abreast = |slot: &Slot| slots.iter().filter(|other| other.layer == slot.layer).count();
    if slots.iter().any(|slot| abreast(slot) > MOST_ABREAST) {
        return Err(TOO_LARGE.into());
    }
    let work: usize = slots.iter().map(|slot| abreast(slot).pow(2)).sum();
    let attempts = (MOST_SLOTS / slots.len()).min(MOST_ABREAST.pow(3) / work).clamp(1, 16) as u64;
    let flaws = |ys: &Vec<f64>| {
        let cross = |a: &[usize], b: &[usize]| {
            slots[a[0]].layer == slots[b[0]].layer && ys[a[0]] < ys[b[0]] && ys[a[1]] > ys[b[1]]
        };
        let crossings = joints.iter().map(|a| joints.iter().filter(|b| cross(a, b)).count());
        let bends = joints.iter().map(|pair| (ys[pair[0]] - ys[pair[1]]).abs());
        (crossings.sum::<usize>(), bends.sum::<f64>() as u64)
    };
    let best = (0..attempts).map(|attempt| arrange(slots, joints, attempt)).min_by_key(flaws);
    slots.iter_mut().zip(best.unwrap_or_default()).for_each(|(slot, y)| slot.rect.middle.y = y);
    Ok(())
}

fn arrange(slots: &[Slot], joints: &[&[usize]], attempt: u64) -> Vec<f64> {
    /// Knuth's multiplicative hash, which shuffles in the same way on every machine.
    const SHUFFLE: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut order: Vec<usize> = (0..slots.len()).collect();
    order.sort_by_key(|place| (*place as u64 * attempt).wrapping_mul(SHUFFLE));
    let mut graph = VisualGraph::new(Orientation::TopToBottom);
    graph.dag.set_validate(false);
    let node = |place: usize| {
        let (size, zero) = (slots[place].rect.size.transpose(), Point::zero());
        let (shape, look) = (ShapeKind::new_box(""), StyleAttr::simple());
        let element = Element::create(shape, look, Orientation::TopToBottom, size);
        let pos = Position::new(zero, size, zero, Point::splat(SPACING));
        (place, graph.add_node(Element { pos, ..element }))
    };
    let nodes: BTreeMap<usize, _> = order.into_iter().map(node).collect();
    // It searches every path from an edge's head for a cycle. In this order there are none yet.
    let mut joints = joints.to_vec();
    joints.sort_by_key(|pair| slots[pair[0]].layer);
    for pair in joints {
        graph.add_edge(Joint::invisible(), nodes[&pair[0]], nodes[&pair[1]]);
    }
    graph.do_it(false, false, false, &mut SVGWriter::new());
    nodes.values().map(|node| graph.pos(*node).center().x.round()).collect()
}

/// Makes a box meet all its arrows head on, if it has the room and stays in proportion.
fn stretch(slots: &mut [Slot], place: usize, joints: &[&[usize]]) {
    let own = &slots[place];
    let next = joints.iter().filter(|pair| pair.contains(&place));
    let ys = next.map(|pair| slots[pair[0] + pair[1] - place].rect.middle.y);
    let reach = |[top, bottom]: [f64; 2], y: f64| [top.min(y - CORNER), bottom.max(y + CORNER)];
    let [top, bottom] = ys.fold([f64::INFINITY, f64::NEG_INFINITY], reach);
    let (y, height) = (f64::midpoint(top, bottom), (bottom - top).max(own.rect.size.y));
    let is_clear = |(other, slot): (usize, &Slot)| {
        let apart = (slot.rect.middle.y - y).abs() - (slot.rect.size.y + height) / 2.0;
        other == place || slot.layer != own.layer || apart >= SPACING / 2.0
    };
    if top < bottom && height <= 3.0 * own.rect.size.y && slots.iter().enumerate().all(is_clear) {
        (slots[place].rect.middle.y, slots[place].rect.size.y) = (y, height);
    }
}

/// Gives each slot its `x`, and returns where each layer begins and ends. A gap that has steep
/// bends in it is wider.
fn stack(slots: &mut [Slot], joints: &[&[usize]]) -> Vec<[f64; 2]> {
    let count = slots.iter().map(|slot| slot.layer + 1).max().unwrap_or_default();
    let (mut widths, mut gaps) = (vec![0.0_f64; count], vec![GAP; count]);
    slots.iter().for_each(|slot| widths[slot.layer] = widths[slot.layer].max(slot.rect.size.x));
    for pair in joints {
        let (a, b) = (&slots[pair[0]], &slots[pair[1]]);
        let slack = (a.rect.size.y - b.rect.size.y).abs() / 2.0;
        let climb = (a.rect.middle.y - b.rect.middle.y).abs() - slack;
        gaps[a.layer] = gaps[a.layer].max((GAP + climb / 4.0).min(3.0 * GAP).round());
    }
    let bands = widths.iter().zip(gaps).scan(0.0, |x, (width, gap)| {
        let band = [*x, *x + width];
        *x += width + gap;
        Some(band)
    });
    let bands: Vec<[f64; 2]> = bands.collect();
    for slot in slots {
        let [begins, ends] = bands[slot.layer];
        slot.rect.middle.x = f64::midpoint(begins, ends);
    }
    bands
}

/// The `y` at which each chain meets its first box and its last. Those on one side of a box keep
/// their order, and run straight if they all can.
fn ports(slots: &[Slot], chains: &[Vec<usize>]) -> Vec<[f64; 2]> {
    let meets = |chain: &Vec<usize>, end: usize| {
        let (own, next) = if end == 0 { (0, 1) } else { (chain.len() - 1, chain.len() - 2) };
        (chain[own], slots[chain[next]].rect.middle.y)
    };
    let port = |chain: &Vec<usize>, end: usize| {
        let (own, y) = meets(chain, end);
        let Rect { middle, size } = slots[own].rect;
        let all = chains.iter().map(|other| meets(other, end)).filter(|(slot, _)| *slot == own);
        let others: Vec<f64> = all.map(|(_, y)| y).collect();
        if others.iter().all(|y| (y - middle.y).abs() <= size.y / 2.0 - CORNER + 1.0) {
            return y;
        }
        let above = others.iter().filter(|other| **other < y).count() as f64;
        middle.y + (size.y - CORNER) * ((above + 0.5) / others.len() as f64 - 0.5)
    };
    chains.iter().map(|chain| [port(chain, 0), port(chain, 1)]).collect()
}
