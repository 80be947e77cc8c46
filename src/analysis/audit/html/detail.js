// The panel beside the drawing: the widest reaches, or all that is known of the chosen node.

function overview(nodes, nameOf) {
  const widest = nodes.filter((node) => node.reach_count > 0).sort((a, b) => b.reach_count - a.reach_count);
  const entry = (node) => element("div.reached",
    element("div.bar", nameOf(node), element("span.soft.last", counted(node.reach_count, "node"))));
  return [
    element("p.soft", "Choose a node to light what it can reach."),
    titled("Widest reach", widest.length > 0 && paged(element("div"), widest, 12, entry)),
  ];
}

function assessment({ blast_radius: blast }) {
  const { permissions, dependencies, resource_limit_credit: credit } = blast.factors;
  return [
    element("p", element("b", `Risk ${blast.risk_score}`), `: ${blast.max_damage_potential} damage, `,
      `${blast.detection_latency} detection, ${blast.containment_time} containment`,
      element("small", `${permissions} for permissions + ${dependencies} for reach − ${credit} for limits`)),
    bullets(blast.findings),
  ];
}

function advice({ blast_radius: blast, kill_path: kill }) {
  return bullets([kill.recommended_actions[0], ...blast.recommended_controls]);
}

/** The steps from the chosen node to the end of a route. */
function stepsOf(last) {
  const steps = [];
  for (let step = last; step.back; step = step.back) steps.push(step);
  return steps.reverse();
}

function describe(node, reached, { nodes, edges }, nameOf) {
  const route = (last) => {
    const between = stepsOf(last).slice(0, -1).map((step) => nodes[step.node].name);
    if (between.length > 6) between.splice(3, between.length - 5, "…");
    const { tool, evidence } = edges[last.edge];
    const way = between.length > 0 ? `through ${between.join(" → ")}` : "directly";
    return element("small", [way, tool && `tool ${tool}`, evidence].filter(Boolean).join(" · "));
  };
  const labels = ({ effect, gate }) => [badge(effect), gate === "review" && badge(gate, "after approval")];
  const entry = (step) => element("div.reached",
    element("div.bar", nameOf(nodes[step.node]), element("span.last", labels(step))), route(step),
    step.afterReview && [element("div.bar", element("span.last", labels(step.afterReview))), route(step.afterReview)]);
  return [
    element("div.bar", element("h2", node.name), badge(node.verdict)),
    element("p.soft", [node.external ? `external ${node.kind}` : node.kind, ...node.tags].join(" · ")),
    assessment(node),
    element("h3", reached.size > 0 ? `Reaches ${counted(reached.size, "node")}` : "Reaches nothing"),
    paged(element("div"), [...reached.values()], 30, entry),
    titled("Gaps", bullets(node.kill_path.gaps)),
    titled("What to do", advice(node)),
  ];
}
