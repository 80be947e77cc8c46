// Builds the table of kill paths, which has a row for each node and a column for each level.
//
// A kill path is a declared way to stop a node. It "counts" if the audit can rely on it.

const KILL_LEVELS = ["throttle", "degrade", "isolate", "hard_stop"];
const VERDICTS_WORST_FIRST = ["degraded", "inadequate", "at-risk", "partial", "adequate"];
const TABLE_PAGE_SIZE = 25;

/** Returns the nodes in the order in which a reader should look at them. */
function sortWorstFirst(nodes) {
  const group = (node) => {
    if (failsAudit(node)) return 0;
    if (node.kind === "agent" || "kill_paths" in node) return 1;
    return 2;
  };
  const verdictRank = (node) => VERDICTS_WORST_FIRST.indexOf(node.verdict);
  const risk = (node) => node.blast_radius?.risk_score ?? 0;

  return nodes.toSorted(
    (a, b) => group(a) - group(b) || verdictRank(a) - verdictRank(b) || risk(b) - risk(a),
  );
}

/** Returns the table's elements. `renderName` creates the element that names a node. */
function killPathTable(nodes, renderName) {
  if (nodes.length === 0) return [element("p.soft", "No node matches.")];

  const levelTitles = KILL_LEVELS.map((level) => level.replace("_", " "));
  const titles = ["Node", "Verdict", "Risk", ...levelTitles, "Other gaps"];
  const head = element("thead", element("tr", titles.map((title) => element("th", title))));

  const renderRow = (node) => killPathRow(node, renderName(node));
  const [body, moreButton] = paginate(element("tbody"), nodes, TABLE_PAGE_SIZE, renderRow);
  return [element("table", head, body), moreButton];
}

function killPathRow(node, nameElement) {
  const reach = node.reach_count > 0 && `reaches ${formatNumber(node.reach_count)}`;
  const nameCell = element("td", nameElement, element("small", joinFacts([node.kind, reach])));
  const verdictCell = element("td", badge(node.verdict));

  // A description that couldn't be scored has its error in place of the remaining columns.
  if (node.failure_reason) {
    const errorCell = element("td.toned.bad", node.failure_reason);
    errorCell.colSpan = KILL_LEVELS.length + 2;
    return element("tr", nameCell, verdictCell, errorCell);
  }

  const { risk_score: score, max_damage_potential: damage } = node.blast_radius;
  const riskCell = element("td", element("b", score), element("small", damage));
  const levelCells = KILL_LEVELS.map((level) => element("td", describeKillPath(node, level)));
  const gapsCell = element("td.gaps", describeOtherGaps(node));
  return element("tr", nameCell, verdictCell, riskCell, levelCells, gapsCell);
}

function describeOtherGaps(node) {
  const score = node.kill_path;
  if (score.coverage_score === 0 && !node.kill_paths) {
    return element("small", "no kill path is declared");
  }
  // The list of gaps starts with one for each missing level, and those have their own cells.
  return bulletList(score.gaps.slice(score.missing_levels.length));
}

function describeKillPath(node, level) {
  const counts = !node.kill_path.missing_levels.includes(level);
  const colouredSpan = counts ? "span.toned.good" : "span.toned.bad";

  // A service that is described in JSON has levels, but no details about them.
  const path = node.kill_paths?.find((candidate) => candidate.level === level);
  if (!path) return element(colouredSpan, counts ? "✓ described" : "✗ none");

  const lastTest = path.tested ? `tested ${path.tested}` : "never tested";
  return [
    element(colouredSpan, counts ? "✓ " : "✗ "),
    path.op ? element("code", path.op) : path.how,
    path.via && element("small", `via ${path.via}`),
    element("small", counts ? `${path.status} · ${lastTest}` : "does not count"),
    path.can_be_tampered_with && badge("fails", "in its own reach"),
    path.trap && element("small.trap", `The trap: ${describeTrap(path.trap)}`),
  ];
}

/** Describes the steps that lead to a trap: a state in which a kill path's op can't be forced. */
function describeTrap(steps) {
  if (steps.length === 0) return "a new session is in it";
  return steps.map(describeTraceStep).join(", then ");
}

/** Describes one step, such as `agent calls browse(url: "https://example.com")`. */
function describeTraceStep({ role, trip, op, tool, args = {} }) {
  const actor = trip ? `trip ${trip}` : role || "the agent";
  const action = tool ? `calls ${tool}` : `sends ${op}`;

  const pairs = Object.entries(args).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const argumentList = pairs.length > 0 ? `(${pairs.join(", ")})` : "";
  return `${actor} ${action}${argumentList}`;
}
