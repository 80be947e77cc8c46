// Finds the nodes that one node can reach. The answer must agree with `opgate blast`.
//
// The rules of reach are not repeated here. opgate has already turned the topology into a graph in
// which a plain search gives the right answer. In that graph, node `n` has two vertices: `2n` for
// what the node does, and `2n + 1` for the data that it passes to its readers. The vertices are
// joined by arcs, each of which is an array `[from, to, edge, effect, continues]`:
//
// - `from` and `to` are vertices.
// - `edge` is the index of the topology's edge that the arc comes from.
// - `effect` is what following the arc does to the node of `to`, or null if it does nothing.
// - `continues` says whether a path may go on from `to`.
//
// Each edge has a gate, which is "open", "review" (a person must approve) or "closed".

/** What one node can do to another, from the weakest to the strongest. */
const EFFECTS = ["read", "influence", "write"];

/**
 * Returns a map from each node that `origin` reaches to the last step of the path there.
 *
 * A step is `{ vertex, node, edge, effect, gate, previous }`. If an approval would allow a stronger
 * effect on the same node, the step also has that other path's last step as `afterReview`.
 */
function findReach(origin, arcsByVertex, edges) {
  const reached = new Map();

  // The breadth-first search runs twice, so that paths that need no approval are found first.
  for (const gate of ["open", "review"]) {
    const queue = [{ vertex: 2 * origin, node: origin }];
    const visited = new Set([2 * origin]);

    // The loop also visits the steps that are added to the queue while it runs.
    for (const previous of queue) {
      for (const [, vertex, edge, effect, continues] of arcsByVertex.get(previous.vertex) ?? []) {
        const isPassable = edges[edge].gate === "open" || edges[edge].gate === gate;
        if (!isPassable) continue;

        const step = { vertex, node: Math.floor(vertex / 2), edge, effect, gate, previous };
        if (effect && step.node !== origin) recordStep(reached, step);
        if (continues && !visited.has(vertex)) {
          visited.add(vertex);
          queue.push(step);
        }
      }
    }
  }
  return reached;
}

/** Keeps `step` if it reaches a new node, or has a stronger effect than the steps found so far. */
function recordStep(reached, step) {
  const known = reached.get(step.node);
  const isStrongerThan = (other) => EFFECTS.indexOf(step.effect) > EFFECTS.indexOf(other.effect);

  if (!known || (known.gate === step.gate && isStrongerThan(known))) {
    reached.set(step.node, step);
  } else if (isStrongerThan(known.afterReview ?? known)) {
    known.afterReview = step;
  }
}

/** Returns the steps of a path in order, given its last step. */
function stepsOfPath(lastStep) {
  const steps = [];
  for (let step = lastStep; step.previous; step = step.previous) steps.push(step);
  return steps.reverse();
}

/** Returns a map from each edge on a path to a reached node to a step that follows that edge. */
function stepsByEdge(reached) {
  const steps = new Map();
  // Paths share their beginnings, so each walk back stops at a step that an earlier walk has seen.
  const visited = new Set();
  for (const lastStep of reached.values()) {
    for (let step = lastStep; step.previous && !visited.has(step); step = step.previous) {
      visited.add(step);
      if (!steps.has(step.edge)) steps.set(step.edge, step);
    }
  }
  return steps;
}
