// Builds the panel beside the drawing. It shows the selected node in full, or an overview if no
// node is selected.
//
// In each function, `renderName` creates the element that names a node.

/** A longer path is shown with its middle left out. */
const MAX_LISTED_PATH_NODES = 6;

/** Lists the nodes that reach the most other nodes. */
function overviewPanel(nodes, renderName) {
  const reaching = nodes.filter((node) => node.reach_count > 0);
  reaching.sort((a, b) => b.reach_count - a.reach_count);

  const renderEntry = (node) => {
    const count = element("span.soft.last", pluralize(node.reach_count, "node"));
    return element("div.reached", element("div.bar", renderName(node), count));
  };
  const list = reaching.length > 0 && paginate(element("div"), reaching, 12, renderEntry);

  return [
    element("p.soft", "Choose a node to light what it can reach."),
    withHeading("Widest reach", list),
  ];
}

/** Describes `node` and everything that it reaches. `reached` comes from `findReach`. */
function nodePanel(node, reached, graph, renderName) {
  const reachTitle =
    reached.size > 0 ? `Reaches ${pluralize(reached.size, "node")}` : "Reaches nothing";
  const renderEntry = (step) => describeReachedNode(step, graph, renderName);

  return [
    element("div.bar", element("h2", node.name), badge(node.verdict)),
    element("p.soft", [kindLabel(node), ...node.tags].join(" · ")),
    describeRisk(node),
    element("h3", reachTitle),
    paginate(element("div"), [...reached.values()], 30, renderEntry),
    withHeading("Gaps", bulletList(node.kill_path.gaps)),
    describeAdvice(node),
  ];
}

function describeRisk(node) {
  const blast = node.blast_radius;
  const { permissions, dependencies, resource_limit_credit: credit } = blast.factors;
  const sum = `${permissions} for permissions + ${dependencies} for reach − ${credit} for limits`;

  const summary = element(
    "p",
    element("b", `Risk ${blast.risk_score}`),
    `: ${blast.max_damage_potential} damage, `,
    `${blast.detection_latency} detection, ${blast.containment_time} containment`,
    element("small", sum),
  );
  return [summary, bulletList(blast.findings)];
}

/** Lists the first recommended action on kill paths, and every recommended control. */
function describeAdvice(node) {
  const advice = [node.kill_path.recommended_actions[0], ...node.blast_radius.recommended_controls];
  return withHeading("What to do", bulletList(advice));
}

/** Describes the node at which `step` ends, and any stronger path to it that needs approval. */
function describeReachedNode(step, graph, renderName) {
  const name = renderName(graph.nodes[step.node]);
  const content = [element("div.bar", name, effectBadges(step)), describePath(step, graph)];

  const { afterReview } = step;
  if (afterReview) {
    content.push(element("div.bar", effectBadges(afterReview)), describePath(afterReview, graph));
  }
  return element("div.reached", content);
}

function effectBadges({ effect, gate }) {
  return element("span.last", badge(effect), gate === "review" && badge(gate, "after approval"));
}

/** Names the nodes that a path passes through, and the tool and evidence of its last edge. */
function describePath(lastStep, graph) {
  const stepsBetween = stepsOfPath(lastStep).slice(0, -1);
  let names = stepsBetween.map((step) => graph.nodes[step.node].name);
  if (names.length > MAX_LISTED_PATH_NODES) names = [...names.slice(0, 3), "…", ...names.slice(-2)];

  const route = names.length > 0 ? `through ${names.join(" → ")}` : "directly";
  const { tool, evidence } = graph.edges[lastStep.edge];
  return element("small", joinFacts([route, tool && `tool ${tool}`, evidence]));
}
