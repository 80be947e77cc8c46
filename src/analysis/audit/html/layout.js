// Places nodes in columns, so that edges mostly run from left to right.

const BOX = { width: 150, height: 38 };
const PITCH = { x: 215, y: 54, wrapped: 162 };
const MOST_RANKS = 7;

/** Maps each of `ids` to the centre of its box. `links` are pairs of them; `first` go leftmost. */
function layOut(ids, links, first) {
  const after = new Map(ids.map((id) => [id, []]));
  const before = new Map(ids.map((id) => [id, []]));
  for (const [from, to] of links) {
    after.get(from).push(to);
    before.get(to).push(from);
  }
  const sources = ids.filter((id) => before.get(id).length === 0 && after.get(id).length > 0);
  const ranks = rankByDistance([[...first, ...sources], ...ids.map((id) => [id])], after);
  if (ids.length <= 60) straighten(ranks, after);

  const columns = [];
  for (const [id, rank] of ranks) (columns[rank] ??= []).push(id);
  return place(columns.filter(Boolean), before, ids.length);
}

/** Breadth first from each group of roots in turn. The map keeps the order of discovery. */
function rankByDistance(groups, after) {
  const ranks = new Map();
  for (const group of groups) {
    const queue = [...new Set(group)].filter((id) => !ranks.has(id));
    for (const id of queue) ranks.set(id, 0);
    for (const id of queue) {
      for (const next of after.get(id)) {
        if (!ranks.has(next)) queue.push(next), ranks.set(next, ranks.get(id) + 1);
      }
    }
  }
  return ranks;
}

/** Moves a node right of any node in its own column that uses it, while there is room. */
function straighten(ranks, after) {
  const order = new Map([...ranks.keys()].map((id, at) => [id, at]));
  for (const id of order.keys()) {
    for (const next of after.get(id)) {
      const isForward = order.get(next) > order.get(id);
      if (isForward && ranks.get(next) <= ranks.get(id) && ranks.get(id) + 1 < MOST_RANKS - 2) {
        ranks.set(next, ranks.get(id) + 1);
      }
    }
  }
}

/** A tall column wraps, and a long run of columns folds, so the whole has a screen's shape. */
function place(columns, before, count) {
  const rows = Math.max(16, Math.ceil(Math.sqrt(count * 2)));
  const widest = Math.max(MOST_RANKS * PITCH.x, Math.sqrt(count) * PITCH.x * 1.5);
  const tallest = Math.min(rows, columns.reduce((most, it) => Math.max(most, it.length), 1));
  const at = new Map();
  let [x, top] = [0, 0];
  for (const column of columns) {
    if (x > widest) [x, top] = [0, top + (tallest + 1) * PITCH.y];
    const pull = new Map(column.map((id) => {
      const users = before.get(id).filter((user) => at.has(user));
      return [id, users.reduce((sum, user) => sum + at.get(user).y, 0) / (users.length || 1)];
    }));
    column.sort((a, b) => pull.get(a) - pull.get(b));
    const across = Math.ceil(column.length / rows);
    const down = Math.ceil(column.length / across);
    column.forEach((id, index) => {
      const row = Math.floor(index / across) - (down - 1) / 2;
      at.set(id, { x: x + (index % across) * PITCH.wrapped, y: top + row * PITCH.y });
    });
    x += (across - 1) * PITCH.wrapped + PITCH.x;
  }
  return at;
}

/** The curve from one box to another, between the sides that face each other. */
function curve(from, to) {
  const half = BOX.width / 2;
  if (from.x === to.x) {
    const [x, bulge] = [from.x + half, from.x + half + 40];
    return `M${x} ${from.y + 6}C${bulge} ${from.y + 6} ${bulge} ${to.y + 6} ${x} ${to.y + 6}`;
  }
  const way = Math.sign(to.x - from.x);
  const lane = way < 0 ? 9 : 0;
  const [x1, y1, x2, y2] = [from.x + way * half, from.y + lane, to.x - way * half, to.y + lane];
  // A level edge that skips a column would run behind the box between.
  const arch = Math.abs(x2 - x1) > PITCH.x && Math.abs(y2 - y1) < PITCH.y ? -way * PITCH.y * 0.8 : 0;
  const bend = (x2 - x1) / (arch ? 5 : 2);
  return `M${x1} ${y1}C${x1 + bend} ${y1 + arch} ${x2 - bend} ${y2 + arch} ${x2} ${y2}`;
}
