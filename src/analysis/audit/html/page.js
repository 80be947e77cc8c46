// Fills the page from the report, and keeps the drawing, the panel and the address in step.

/** Past this many nodes the whole is hard to follow, so a chosen node's reach is drawn alone. */
const MOST_LEGIBLE = 20;

class Explorer {
  #chosen = null;
  #showsAll = false;

  constructor(data) {
    this.data = data;
    this.ids = new Map(data.nodes.map((node) => [node.name, node.id]));
    this.arcsFrom = Map.groupBy(data.arcs, ([from]) => from);
    this.drawing = new Drawing(byId("graph"), byId("scene"), data, (id) => this.choose(id));
    byId("alone").checked = data.nodes.length > MOST_LEGIBLE;
    byId("alone").onchange = () => this.choose(this.#chosen);
    byId("in").onclick = () => this.drawing.zoom(1.4);
    byId("out").onclick = () => this.drawing.zoom(1 / 1.4);
    byId("fit").onclick = onresize = () => this.drawing.fit();
    byId("all").onclick = () => this.choose(null);
    byId("find").oninput = ({ target }) => this.#search(target.value);
    onhashchange = () => this.#followAddress();
    this.#search("");
    this.#followAddress();
  }

  nameOf = (node) => button("name", node.name, () => {
    this.choose(node.id);
    byId("reach").scrollIntoView({ block: "nearest" });
  });

  find(name) {
    return this.data.nodes[this.ids.get(name)];
  }

  choose(id) {
    const { nodes, edges } = this.data;
    const reached = id === null ? new Map() : reachOf(id, this.arcsFrom, edges);
    const [routes, passed] = [new Map(), new Set()];
    for (const last of reached.values()) {
      for (let step = last; step.back && !passed.has(step); step = step.back) {
        passed.add(step);
        if (!routes.has(step.edge)) routes.set(step.edge, step);
      }
    }
    this.#draw(id, reached, routes);
    this.drawing.light(id, reached, routes);
    const panel = id === null ? overview(nodes, this.nameOf) : describe(nodes[id], reached, this.data, this.nameOf);
    byId("detail").replaceChildren(element("div", panel));
    byId("detail").scrollTop = 0;
    byId("all").hidden = id === null;
    this.#chosen = id;
    const address = id === null ? "" : new URLSearchParams({ node: nodes[id].name });
    history.replaceState(null, "", `#${address}`);
  }

  #draw(id, reached, routes) {
    const { nodes, edges } = this.data;
    const isAlone = id !== null && byId("alone").checked;
    if (!isAlone && this.#showsAll) return;
    this.#showsAll = !isAlone;
    const agents = nodes.filter((node) => node.kind === "agent").map((node) => node.id);
    const ids = isAlone ? [id, ...reached.keys()] : [...nodes.keys()];
    // Influence runs against the edge that it takes, and a reach is drawn the way that it runs.
    const along = ([edge, step]) => [edge, { ...edges[edge], from: step.back.node, to: step.node }];
    const drawn = new Map(isAlone ? [...routes].map(along) : edges.entries());
    const isWhole = this.drawing.draw(ids, drawn, isAlone ? [id] : agents);
    const { boxes, wires } = this.drawing;
    byId("drawn").textContent = isWhole ? "" : `Only ${counted(boxes.size, "node")} and ${counted(wires.size, "edge")} are drawn`;
  }

  #search(text) {
    const matching = this.data.nodes.filter((node) => node.name.toLowerCase().includes(text.toLowerCase()));
    byId("names").replaceChildren(...matching.slice(0, 50).map((node) => new Option("", node.name)));
    if (this.ids.has(text)) this.choose(this.ids.get(text));
  }

  #followAddress() {
    this.choose(this.ids.get(new URLSearchParams(location.hash.slice(1)).get("node")) ?? null);
  }
}

function showHeader({ title, ok, as_of, nodes, edges, requirements }, scored) {
  document.title = `${title}: opgate audit`;
  byId("title").textContent = title;
  byId("outcome").append(badge(ok ? "passes" : "fails"));
  const size = edges ? `${counted(nodes.length, "node")} and ${counted(edges.length, "edge")}` : counted(nodes.length, "service");
  byId("summary").textContent = `Blast radius and kill paths of ${size}, as of ${as_of}.`;
  const tally = (labels, suffix) => [...Map.groupBy(labels, (label) => label)]
    .map(([label, all]) => badge(label, `${suffix(all.length)} ${label}`));
  byId("tally").append(
    ...tally(scored.map((node) => node.verdict), (count) => count.toLocaleString("en")),
    ...tally(requirements.map((it) => it.status), (count) => counted(count, "requirement")));
}

function showList(id, content) {
  byId(id).hidden = !content;
  byId(id).append(element("div", content));
}

function requirement({ name, status, message: why, vacuous, violations = [] }, explorer) {
  const line = ({ node, message, path }) => [
    explorer.nameOf(explorer.find(node)), ` ${message}`, path && element("small", path.join(" → "))];
  return element("div.requirement",
    element("div.bar", badge(status), element("b", name), vacuous && badge("fails", "no node meets its condition")),
    why && element("p.soft", why), bullets(violations, 4, line));
}

/** A service with no graph has its findings under its name. */
function unfolding(node) {
  if (node.failure_reason) return element("b", node.name);
  return element("details", element("summary", node.name), assessment(node), titled("What to do", advice(node)));
}

function main({ graph, requirements = [], assumptions = [], ...report }) {
  const violators = new Set(requirements.flatMap((it) => it.violations ?? []).map((it) => it.node));
  const nodes = report.nodes.map((node, id) => ({
    ...node,
    ...graph?.nodes[id],
    id,
    name: node.node ?? node.service_name ?? `Description ${id + 1}`,
    verdict: node.resilience_verdict ?? node.pipeline_status,
    violates: violators.has(node.node),
  }));
  const rows = worstFirst(nodes);
  showHeader({ ...report, edges: graph?.edges, requirements }, rows);
  byId("reach").hidden = !graph;
  const explorer = graph && new Explorer({ ...graph, nodes });
  showList("requirements", requirements.length > 0 && requirements.map((it) => requirement(it, explorer)));
  showList("assumptions", bullets(assumptions, 20));
  const filter = (text) => {
    const fits = (node) => [node.name, node.kind, node.verdict].some((it) => it?.toLowerCase().includes(text));
    byId("table").replaceChildren(...killPathTable(rows.filter(fits), explorer?.nameOf ?? unfolding));
  };
  byId("filter").oninput = ({ target }) => filter(target.value.trim().toLowerCase());
  filter("");
}

main(JSON.parse(byId("data").textContent));
