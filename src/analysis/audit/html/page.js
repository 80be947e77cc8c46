// The script's entry point, which fills each section of the page from the report.
//
// The report is about either a whole system, and then has a `graph`, or a list of services that
// were described one by one. The script calls both kinds of entry "nodes".

function showReport(report) {
  const { graph, requirements = [], assumptions = [] } = report;
  const nodes = prepareNodes(report, requirements);
  const sortedNodes = sortWorstFirst(nodes);

  showHeader(report);
  showTally(sortedNodes, requirements);

  byId("reach").hidden = !graph;
  const explorer = graph && new Explorer({ ...graph, nodes });

  const requirementElements = requirements.map((proof) => describeRequirement(proof, explorer));
  fillSection("requirements", requirements.length > 0 ? requirementElements : null);
  fillSection("assumptions", bulletList(assumptions, 20));
  showTable(sortedNodes, explorer ? explorer.renderName : renderExpandableName);
}

/** Returns the report's nodes with the fields that the rest of the script relies on. */
function prepareNodes(report, requirements) {
  const violations = requirements.flatMap((proof) => proof.violations ?? []);
  const violatorNames = new Set(violations.map((violation) => violation.node));

  return report.nodes.map((node, id) => ({
    ...node,
    ...report.graph?.nodes[id],
    id,
    name: node.node ?? node.service_name ?? `Description ${id + 1}`,
    // A description that couldn't be scored has no verdict, and its status is "degraded".
    verdict: node.resilience_verdict ?? node.pipeline_status,
    violatesRequirement: violatorNames.has(node.node),
  }));
}

function showHeader({ title, ok, as_of: date, nodes, graph }) {
  document.title = `${title}: opgate audit`;
  byId("title").textContent = title;
  byId("outcome").append(badge(ok ? "passes" : "fails"));

  const size = graph
    ? `${pluralize(nodes.length, "node")} and ${pluralize(graph.edges.length, "edge")}`
    : pluralize(nodes.length, "service");
  byId("summary").textContent = `Blast radius and kill paths of ${size}, as of ${date}.`;
}

/** Shows how many nodes have each verdict, and how many requirements have each status. */
function showTally(nodes, requirements) {
  const tally = byId("tally");
  for (const [verdict, group] of Map.groupBy(nodes, (node) => node.verdict)) {
    tally.append(badge(verdict, `${formatNumber(group.length)} ${verdict}`));
  }
  for (const [status, group] of Map.groupBy(requirements, (proof) => proof.status)) {
    tally.append(badge(status, `${pluralize(group.length, "requirement")} ${status}`));
  }
}

/** Adds `content` to a section, or hides the section if there is no content. */
function fillSection(id, content) {
  byId(id).hidden = !content;
  byId(id).append(element("div", content));
}

function describeRequirement(proof, explorer) {
  const describeViolation = ({ node, message, path }) => [
    explorer.renderName(explorer.findNode(node)),
    ` ${message}`,
    path && element("small", path.join(" → ")),
  ];
  const vacuousBadge = proof.vacuous && badge("fails", "no node meets its condition");

  return element(
    "div.requirement",
    element("div.bar", badge(proof.status), element("b", proof.name), vacuousBadge),
    proof.message && element("p.soft", proof.message),
    bulletList(proof.violations ?? [], 4, describeViolation),
  );
}

/** Shows the table of kill paths, and rebuilds it whenever its filter changes. */
function showTable(nodes, renderName) {
  function showRowsContaining(text) {
    const matches = (node) =>
      [node.name, node.kind, node.verdict].some((field) => field?.toLowerCase().includes(text));
    byId("table").replaceChildren(...killPathTable(nodes.filter(matches), renderName));
  }

  byId("filter").oninput = ({ target }) => showRowsContaining(target.value.trim().toLowerCase());
  showRowsContaining("");
}

/** Names a service on a page that has no panel. A click on the name shows the service's details. */
function renderExpandableName(node) {
  if (node.failure_reason) return element("b", node.name);
  const summary = element("summary", node.name);
  return element("details", summary, describeRisk(node), describeAdvice(node));
}

showReport(JSON.parse(byId("data").textContent));
