// The drawing: a node's reach, the shapes that show it, and panning and zooming.

const EFFECTS = ["read", "influence", "write"];
const MOST_DRAWN = { nodes: 2000, edges: 6000 };

/**
 * What `origin` reaches, as a map from node to its last step. The rules of reach are in the arcs,
 * which join vertices: node `n` acts from vertex `2n`. So this is a plain search, made first
 * through open gates and then through reviews too.
 */
function reachOf(origin, arcsFrom, edges) {
  const reached = new Map();
  for (const gate of ["open", "review"]) {
    const queue = [{ vertex: 2 * origin, node: origin }];
    const seen = new Set([2 * origin]);
    for (const back of queue) {
      for (const [, vertex, edge, effect, goesOn] of arcsFrom.get(back.vertex) ?? []) {
        if (edges[edge].gate !== "open" && edges[edge].gate !== gate) continue;
        const step = { vertex, node: vertex >> 1, edge, effect, gate, back };
        const known = reached.get(step.node);
        const isStronger = (than) => EFFECTS.indexOf(effect) > EFFECTS.indexOf(than.effect);
        if (effect && step.node !== origin) {
          if (!known || (known.gate === gate && isStronger(known))) reached.set(step.node, step);
          else if (isStronger(known.afterReview ?? known)) known.afterReview = step;
        }
        if (goesOn && !seen.has(vertex)) seen.add(vertex), queue.push(step);
      }
    }
  }
  return reached;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

class Drawing {
  #view = { x: 0, y: 0, scale: 1 };

  constructor(svg, scene, data, choose) {
    Object.assign(this, { svg, scene, data, boxes: new Map(), wires: new Map() });
    let dragged = 0;
    svg.addEventListener("pointerdown", () => (dragged = 0));
    svg.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (buttons !== 1) return;
      dragged += Math.abs(movementX) + Math.abs(movementY);
      this.#show({ ...this.#view, x: this.#view.x + movementX, y: this.#view.y + movementY });
    });
    svg.addEventListener("click", ({ target }) => {
      const box = target.closest(".node");
      if (dragged < 5) choose(box ? Number(box.dataset.id) : null);
    });
    svg.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top } = svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
    });
  }

  /** Draws these nodes, and those `edges`, by id, that join two of them. Says whether all fitted. */
  draw(ids, edges, first) {
    const { nodes } = this.data;
    const shown = new Set(ids.slice(0, MOST_DRAWN.nodes));
    const joining = [...edges].filter(([, { from, to }]) => shown.has(from) && shown.has(to));
    const links = joining.map(([, { from, to }]) => [from, to]);
    this.at = layOut([...shown], links, first.filter((id) => shown.has(id)));
    this.boxes = new Map([...shown].map((id) => [id, this.#box(id, nodes[id])]));
    this.wires = new Map(joining.slice(0, MOST_DRAWN.edges).map(([id, edge]) => [id, this.#wire(edge)]));
    this.scene.replaceChildren(...this.wires.values(), ...this.boxes.values());
    this.scene.classList.toggle("crowded", joining.length > 80);
    this.fit();
    return shown.size === ids.length && this.wires.size === edges.size;
  }

  /** Lights the reach of `chosen`, along `routes`, which maps an edge to the step that takes it. */
  light(chosen, reached, routes) {
    this.scene.classList.toggle("focused", chosen !== null);
    const mark = (element, ...classes) => {
      element.classList.remove("lit", "chosen", "gated", ...EFFECTS);
      element.classList.add(...classes.filter(Boolean));
    };
    for (const [id, box] of this.boxes) {
      const step = reached.get(id);
      mark(box, id === chosen && "chosen", step && "lit", step?.effect, step?.gate === "review" && "gated");
    }
    for (const [id, wire] of this.wires) mark(wire, routes.has(id) && "lit", routes.has(id) && (routes.get(id).effect ?? "write"));
  }

  fit() {
    if (!this.at?.size) return;
    const span = (axis, box) => {
      const all = [...this.at.values()].map((point) => point[axis]);
      const [low, high] = [Math.min(...all), Math.max(...all)];
      return { middle: (low + high) / 2, size: high - low + box + 70 };
    };
    const [across, down] = [span("x", BOX.width), span("y", BOX.height)];
    const { width, height } = this.svg.getBoundingClientRect();
    const scale = Math.min(1.2, width / across.size, height / down.size);
    this.#show({ x: width / 2 - across.middle * scale, y: height / 2 - down.middle * scale, scale });
  }

  zoom(by, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    const old = this.#view;
    const scale = Math.min(3, Math.max(0.02, old.scale * by));
    const ratio = scale / old.scale;
    this.#show({ x: x - (x - old.x) * ratio, y: y - (y - old.y) * ratio, scale });
  }

  #show(view) {
    this.#view = view;
    this.scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    this.scene.classList.toggle("distant", view.scale < 0.33);
  }

  #box(id, node) {
    const { x, y } = this.at.get(id);
    const letters = [...node.name];
    const label = letters.length > 22 ? [...letters.slice(0, 9), "…", ...letters.slice(-12)] : letters;
    const squeezed = label.length > 17 && { textLength: BOX.width - 14, lengthAdjust: "spacingAndGlyphs" };
    const kind = `node ${node.kind}${node.external ? " external" : ""}`;
    return shape("g", { class: kind, transform: `translate(${x} ${y})`, "data-id": id },
      shape("title", {}, node.name),
      shape("rect", { ...BOX, x: -BOX.width / 2, y: -BOX.height / 2, rx: node.kind === "agent" ? 19 : 5 }),
      shape("text", { y: -1, ...squeezed }, label.join("")),
      shape("text", { y: 12 }, node.external ? `external ${node.kind}` : node.kind),
      ...(fails(node) ? [shape("circle", { cx: BOX.width / 2 - 6, cy: -BOX.height / 2, r: 6 })] : []));
  }

  #wire(edge) {
    const d = curve(this.at.get(edge.from), this.at.get(edge.to));
    const about = [edge.access, edge.tool, edge.gate, edge.evidence].filter(Boolean).join(" · ");
    return shape("path", { class: `edge ${edge.gate}`, d }, shape("title", {}, about));
  }
}
