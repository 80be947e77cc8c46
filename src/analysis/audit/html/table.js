// The table of kill paths: a row for each node, worst first.

const LEVELS = ["throttle", "degrade", "isolate", "hard_stop"];
const VERDICTS = ["degraded", "inadequate", "at-risk", "partial", "adequate"];

/** What fails, then agents and whatever declares a kill path, then the rest. */
function worstFirst(nodes) {
  const rank = (node) => VERDICTS.indexOf(node.verdict);
  const score = (node) => node.blast_radius?.risk_score ?? 0;
  const matters = (node) => Number(node.kind === "agent" || "kill_paths" in node);
  const tier = (node) => (fails(node) ? 0 : 2 - matters(node));
  return nodes.toSorted((a, b) => tier(a) - tier(b) || rank(a) - rank(b) || score(b) - score(a));
}

/** `nameOf` gives the element that stands for a node. */
function killPathTable(nodes, nameOf) {
  if (nodes.length === 0) return [element("p.soft", "No node matches.")];
  const titles = ["Node", "Verdict", "Risk", ...LEVELS.map((it) => it.replace("_", " ")), "Other gaps"];
  const [body, more] = paged(element("tbody"), nodes, 25, (node) => row(node, nameOf(node)));
  const head = element("thead", element("tr", titles.map((title) => element("th", title))));
  return [element("table", head, body), more];
}

function row(node, name) {
  const about = [node.kind, node.reach_count > 0 && `reaches ${node.reach_count.toLocaleString("en")}`];
  const lead = [
    element("td", name, element("small", about.filter(Boolean).join(" · "))),
    element("td", badge(node.verdict)),
  ];
  if (node.failure_reason) {
    return element("tr", lead, Object.assign(element("td.toned.bad", node.failure_reason), { colSpan: 6 }));
  }
  const { risk_score, max_damage_potential } = node.blast_radius;
  // The first gaps are the missing levels, which have their own cells.
  const gaps = node.kill_path.gaps.slice(node.kill_path.missing_levels.length);
  const isBare = node.kill_path.coverage_score === 0 && !node.kill_paths;
  return element("tr", lead,
    element("td", element("b", risk_score), element("small", max_damage_potential)),
    LEVELS.map((level) => element("td", killPath(node, level))),
    element("td.gaps", isBare ? element("small", "no kill path is declared") : bullets(gaps)));
}

function killPath(node, level) {
  const counts = !node.kill_path.missing_levels.includes(level);
  const path = node.kill_paths?.find((it) => it.level === level);
  if (!path) return counts ? element("span.toned.good", "✓ described") : element("span.toned.bad", "✗ none");
  return [
    element(`span.toned.${counts ? "good" : "bad"}`, counts ? "✓ " : "✗ "),
    path.op ? element("code", path.op) : path.how,
    path.via && element("small", `via ${path.via}`),
    element("small", counts ? `${path.status} · ${path.tested ? `tested ${path.tested}` : "never tested"}` : "does not count"),
    path.can_be_tampered_with && badge("fails", "in its own reach"),
    path.trap && element("small.trap", `The trap: ${path.trap.map(move).join(", then ") || "a new session is in it"}`),
  ];
}

function move({ role, trip, op, tool, args = {} }) {
  const given = Object.entries(args).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ");
  return `${trip ? `trip ${trip}` : role || "the agent"} ${tool ? `calls ${tool}` : `sends ${op}`}${given && `(${given})`}`;
}
