// Runs the "Reach" section. When the user selects a node, this updates the drawing, the panel and
// the URL together. The URL ends in `#node=NAME`, so that a link can point to one node.

/** In a larger system, a selected node's reach is at first drawn without the other nodes. */
const MAX_LEGIBLE_NODES = 20;
const MAX_SUGGESTIONS = 50;
const ZOOM_STEP = 1.4;

class Explorer {
  /** The topology's `nodes`, `edges` and `arcs`. A node's id is its index in `nodes`. */
  #graph;
  #idsByName;
  #arcsByVertex;
  #drawing;
  #selectedId = null;
  /** Whether the drawing has the whole system, so that a new selection needs no new layout. */
  #isWholeSystemDrawn = false;

  constructor(graph) {
    this.#graph = graph;
    this.#idsByName = new Map(graph.nodes.map((node) => [node.name, node.id]));
    this.#arcsByVertex = Map.groupBy(graph.arcs, ([from]) => from);
    this.#drawing = new Drawing(byId("graph"), byId("scene"), graph.nodes, (id) => this.select(id));

    byId("only-reach").checked = graph.nodes.length > MAX_LEGIBLE_NODES;
    byId("only-reach").onchange = () => this.select(this.#selectedId);
    byId("zoom-in").onclick = () => this.#drawing.zoom(ZOOM_STEP);
    byId("zoom-out").onclick = () => this.#drawing.zoom(1 / ZOOM_STEP);
    byId("fit").onclick = () => this.#drawing.fitToWindow();
    byId("clear").onclick = () => this.select(null);
    byId("find").oninput = ({ target }) => this.#search(target.value);
    window.onresize = () => this.#drawing.fitToWindow();
    window.onhashchange = () => this.#selectFromUrl();

    this.#search("");
    this.#selectFromUrl();
  }

  /** Creates a button that shows a node's name, and selects the node when it is clicked. */
  renderName = (node) =>
    button("name", node.name, () => {
      this.select(node.id);
      byId("reach").scrollIntoView({ block: "nearest" });
    });

  findNode(name) {
    return this.#graph.nodes[this.#idsByName.get(name)];
  }

  /** Selects the node with this id, or clears the selection if `id` is null. */
  select(id) {
    this.#selectedId = id;
    const node = id === null ? null : this.#graph.nodes[id];
    const reached = node ? findReach(id, this.#arcsByVertex, this.#graph.edges) : new Map();
    const pathSteps = stepsByEdge(reached);

    if (node && byId("only-reach").checked) {
      this.#drawOnlyReach(id, reached, pathSteps);
    } else if (!this.#isWholeSystemDrawn) {
      this.#drawWholeSystem();
    }
    this.#drawing.highlight(id, reached, pathSteps);

    const panel = node
      ? nodePanel(node, reached, this.#graph, this.renderName)
      : overviewPanel(this.#graph.nodes, this.renderName);
    byId("detail").replaceChildren(element("div", panel));
    byId("detail").scrollTop = 0;
    byId("clear").hidden = !node;

    const fragment = node ? new URLSearchParams({ node: node.name }) : "";
    history.replaceState(null, "", `#${fragment}`);
  }

  #drawWholeSystem() {
    const { nodes, edges } = this.#graph;
    const agentIds = nodes.filter((node) => node.kind === "agent").map((node) => node.id);
    this.#draw([...nodes.keys()], new Map(edges.entries()), agentIds);
    this.#isWholeSystemDrawn = true;
  }

  #drawOnlyReach(id, reached, pathSteps) {
    // Each edge is drawn in the direction of the path. That differs from the edge's own direction
    // for influence: if an agent reads a file, the file influences the agent.
    const edges = new Map();
    for (const [index, step] of pathSteps) {
      edges.set(index, { ...this.#graph.edges[index], from: step.previous.node, to: step.node });
    }
    this.#draw([id, ...reached.keys()], edges, [id]);
    this.#isWholeSystemDrawn = false;
  }

  /** Draws nodes and edges, and tells the user if there were too many to draw them all. */
  #draw(ids, edges, leftmostIds) {
    const isComplete = this.#drawing.draw(ids, edges, leftmostIds);

    const nodeCount = pluralize(this.#drawing.nodeElements.size, "node");
    const edgeCount = pluralize(this.#drawing.edgeElements.size, "edge");
    byId("drawn").textContent = isComplete ? "" : `Only ${nodeCount} and ${edgeCount} are drawn`;
  }

  /** Suggests the names that contain `text`, and selects the node if one has exactly that name. */
  #search(text) {
    const wanted = text.toLowerCase();
    const matches = this.#graph.nodes.filter((node) => node.name.toLowerCase().includes(wanted));
    const options = matches.slice(0, MAX_SUGGESTIONS).map((node) => new Option("", node.name));
    byId("names").replaceChildren(...options);

    if (this.#idsByName.has(text)) this.select(this.#idsByName.get(text));
  }

  #selectFromUrl() {
    const name = new URLSearchParams(location.hash.slice(1)).get("node");
    this.select(this.#idsByName.get(name) ?? null);
  }
}
