// Draws the topology as SVG, highlights a node's reach in it, and handles panning and zooming.

const MAX_DRAWN_NODES = 2000;
const MAX_DRAWN_EDGES = 6000;
/** With more edges than this, those that aren't highlighted are drawn faintly. */
const CROWDED_EDGE_COUNT = 80;
/** If the pointer moves this many pixels while it is down, the gesture is a drag and no click. */
const DRAG_THRESHOLD = 5;
/** The space that is left around the drawing when it is fitted to the window. */
const FIT_MARGIN = 70;
const MIN_SCALE = 0.02;
const MAX_SCALE = 3;
const MAX_FIT_SCALE = 1.2;
/** Below this scale, text is too small to read and is hidden. */
const MIN_READABLE_SCALE = 0.33;

class Drawing {
  /** The SVG element of each drawn node, by the node's id. */
  nodeElements = new Map();
  /** The SVG element of each drawn edge, by the edge's index. */
  edgeElements = new Map();

  #svg;
  /** The group inside `#svg` that holds everything drawn, and is moved and scaled as a whole. */
  #scene;
  #nodes;
  /** The centre of each drawn node, by the node's id. */
  #centres = new Map();
  #view = { x: 0, y: 0, scale: 1 };

  /** `onSelect` is called with the id of a node that is clicked, or null for the background. */
  constructor(svg, scene, nodes, onSelect) {
    this.#svg = svg;
    this.#scene = scene;
    this.#nodes = nodes;

    let dragDistance = 0;
    svg.addEventListener("pointerdown", () => {
      dragDistance = 0;
    });
    svg.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      const isPrimaryButtonDown = buttons === 1;
      if (!isPrimaryButtonDown) return;
      dragDistance += Math.abs(movementX) + Math.abs(movementY);
      this.#setView({ ...this.#view, x: this.#view.x + movementX, y: this.#view.y + movementY });
    });
    svg.addEventListener("click", ({ target }) => {
      if (dragDistance >= DRAG_THRESHOLD) return;
      const nodeElement = target.closest(".node");
      onSelect(nodeElement ? Number(nodeElement.dataset.id) : null);
    });

    // Without a modifier key, the wheel scrolls the page as usual.
    svg.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top } = svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
    });
  }

  /**
   * Replaces the drawing with the nodes in `ids`, and the edges that join two of them. `edges` maps
   * an edge's index to the edge. Returns whether everything fitted within the limits.
   */
  draw(ids, edges, leftmostIds) {
    const drawnIds = new Set(ids.slice(0, MAX_DRAWN_NODES));
    const isDrawn = (id) => drawnIds.has(id);
    const joiningEdges = [...edges].filter(([, edge]) => isDrawn(edge.from) && isDrawn(edge.to));
    const links = joiningEdges.map(([, edge]) => [edge.from, edge.to]);
    this.#centres = layOutNodes([...drawnIds], links, leftmostIds.filter(isDrawn));

    this.nodeElements = new Map();
    for (const id of drawnIds) {
      this.nodeElements.set(id, createNodeElement(this.#nodes[id], this.#centres.get(id)));
    }
    this.edgeElements = new Map();
    for (const [index, edge] of joiningEdges.slice(0, MAX_DRAWN_EDGES)) {
      this.edgeElements.set(index, createEdgeElement(edge, this.#centres));
    }

    this.#scene.replaceChildren(...this.edgeElements.values(), ...this.nodeElements.values());
    this.#scene.classList.toggle("crowded", joiningEdges.length > CROWDED_EDGE_COUNT);
    this.fitToWindow();
    return drawnIds.size === ids.length && this.edgeElements.size === edges.size;
  }

  /**
   * Highlights the selected node, the nodes that it reaches, and the edges on the way to them.
   * `reached` comes from `findReach`, and `pathSteps` from `stepsByEdge`.
   */
  highlight(selectedId, reached, pathSteps) {
    this.#scene.classList.toggle("focused", selectedId !== null);

    for (const [id, { classList }] of this.nodeElements) {
      classList.remove("lit", "chosen", "gated", ...EFFECTS);
      if (id === selectedId) classList.add("chosen");

      const step = reached.get(id);
      if (step) classList.add("lit", step.effect);
      if (step?.gate === "review") classList.add("gated");
    }

    for (const [index, { classList }] of this.edgeElements) {
      classList.remove("lit", ...EFFECTS);
      // A step with no effect only carries data onward, and is coloured like a write.
      const step = pathSteps.get(index);
      if (step) classList.add("lit", step.effect ?? "write");
    }
  }

  /** Centres the drawing, and scales it so that all of it is visible. */
  fitToWindow() {
    if (this.#centres.size === 0) return;

    const centres = [...this.#centres.values()];
    const horizontal = measureExtent(centres.map((centre) => centre.x), BOX_SIZE.width);
    const vertical = measureExtent(centres.map((centre) => centre.y), BOX_SIZE.height);

    const { width, height } = this.#svg.getBoundingClientRect();
    const scale = Math.min(MAX_FIT_SCALE, width / horizontal.size, height / vertical.size);
    const x = width / 2 - horizontal.middle * scale;
    const y = height / 2 - vertical.middle * scale;
    this.#setView({ x, y, scale });
  }

  /** Zooms by `factor`. The point at `x` and `y`, by default the middle, stays where it is. */
  zoom(factor, x = this.#svg.clientWidth / 2, y = this.#svg.clientHeight / 2) {
    const old = this.#view;
    const scale = Math.min(MAX_SCALE, Math.max(MIN_SCALE, old.scale * factor));
    const ratio = scale / old.scale;
    this.#setView({ x: x - (x - old.x) * ratio, y: y - (y - old.y) * ratio, scale });
  }

  #setView(view) {
    this.#view = view;
    this.#scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    this.#scene.classList.toggle("distant", view.scale < MIN_READABLE_SCALE);
  }
}

/** Returns the middle and the size, along one axis, of boxes that have the given centres. */
function measureExtent(centres, boxSize) {
  const low = Math.min(...centres);
  const high = Math.max(...centres);
  return { middle: (low + high) / 2, size: high - low + boxSize + FIT_MARGIN };
}

function svgElement(tag, attributes, ...children) {
  const created = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...children);
  return created;
}

/** Creates a node's box, with its name and kind, and a red dot if it fails the audit. */
function createNodeElement(node, centre) {
  const { width, height } = BOX_SIZE;
  const cornerRadius = node.kind === "agent" ? height / 2 : 5;
  const attributes = {
    class: `node ${node.kind}${node.external ? " external" : ""}`,
    transform: `translate(${centre.x} ${centre.y})`,
    "data-id": node.id,
  };

  const group = svgElement(
    "g",
    attributes,
    svgElement("title", {}, node.name),
    svgElement("rect", { width, height, x: -width / 2, y: -height / 2, rx: cornerRadius }),
    createNameElement(node.name),
    svgElement("text", { y: 12 }, kindLabel(node)),
  );
  if (failsAudit(node)) {
    group.append(svgElement("circle", { cx: width / 2 - 6, cy: -height / 2, r: 6 }));
  }
  return group;
}

/** Fits a name into its box. A long name is squeezed, and a very long one also loses its middle. */
function createNameElement(name) {
  let characters = [...name];
  if (characters.length > 22) {
    characters = [...characters.slice(0, 9), "…", ...characters.slice(-12)];
  }

  const attributes = { y: -1 };
  if (characters.length > 17) {
    attributes.textLength = BOX_SIZE.width - 14;
    attributes.lengthAdjust = "spacingAndGlyphs";
  }
  return svgElement("text", attributes, characters.join(""));
}

function createEdgeElement(edge, centres) {
  const path = edgePath(centres.get(edge.from), centres.get(edge.to));
  const tooltip = joinFacts([edge.access, edge.tool, edge.gate, edge.evidence]);
  const attributes = { class: `edge ${edge.gate}`, d: path };
  return svgElement("path", attributes, svgElement("title", {}, tooltip));
}
