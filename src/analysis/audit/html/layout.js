// Arranges nodes in columns, so that most edges run from left to right. Lengths are in pixels.

const BOX_SIZE = { width: 150, height: 38 };
/** The distances between the centres of neighbouring boxes. */
const COLUMN_SPACING = 215;
const ROW_SPACING = 54;
/** The distance between the centres of boxes that sit side by side within one wide column. */
const SUBCOLUMN_SPACING = 162;
/** How many columns fit across a screen. */
const COLUMNS_PER_SCREEN = 7;
/** Only a drawing with at most this many nodes gets extra columns to straighten its edges. */
const MAX_NODES_TO_STRAIGHTEN = 60;

/**
 * Returns a map from each of the node `ids` to the centre of its box. `links` are `[from, to]`
 * pairs of ids, and the nodes in `leftmostIds` start in the first column.
 */
function layOutNodes(ids, links, leftmostIds) {
  const successors = new Map(ids.map((id) => [id, []]));
  const predecessors = new Map(ids.map((id) => [id, []]));
  for (const [from, to] of links) {
    successors.get(from).push(to);
    predecessors.get(to).push(from);
  }

  const isSource = (id) => predecessors.get(id).length === 0 && successors.get(id).length > 0;
  const mainRoots = [...leftmostIds, ...ids.filter(isSource)];
  // Any node that the main roots don't lead to becomes a root of its own.
  const rootGroups = [mainRoots, ...ids.map((id) => [id])];
  const columnOf = assignColumns(rootGroups, successors);
  if (ids.length <= MAX_NODES_TO_STRAIGHTEN) straightenEdges(columnOf, successors);

  const columns = [];
  for (const [id, column] of columnOf) {
    columns[column] ??= [];
    columns[column].push(id);
  }
  const nonEmptyColumns = columns.filter(Boolean);
  return positionColumns(nonEmptyColumns, predecessors, ids.length);
}

/**
 * Returns a map from each node to its column, which is its distance from a root. It searches
 * breadth first from each group of roots in turn. The map is in the order of discovery.
 */
function assignColumns(rootGroups, successors) {
  const columnOf = new Map();
  for (const roots of rootGroups) {
    const queue = [...new Set(roots)].filter((id) => !columnOf.has(id));
    for (const id of queue) columnOf.set(id, 0);

    for (const id of queue) {
      for (const next of successors.get(id)) {
        if (columnOf.has(next)) continue;
        columnOf.set(next, columnOf.get(id) + 1);
        queue.push(next);
      }
    }
  }
  return columnOf;
}

/** Moves nodes to the right of their predecessors, as long as the drawing stays narrow. */
function straightenEdges(columnOf, successors) {
  const discovered = [...columnOf.keys()];
  const discoveryIndex = new Map(discovered.map((id, index) => [id, index]));

  for (const id of discovered) {
    for (const next of successors.get(id)) {
      // An edge to a node that was discovered earlier may close a cycle, so it is left alone.
      const isForward = discoveryIndex.get(next) > discoveryIndex.get(id);
      const wantedColumn = columnOf.get(id) + 1;
      const hasRoom = wantedColumn < COLUMNS_PER_SCREEN - 2;
      if (isForward && columnOf.get(next) < wantedColumn && hasRoom) {
        columnOf.set(next, wantedColumn);
      }
    }
  }
}

/**
 * Returns a map from each node to the centre of its box.
 *
 * To keep the drawing in the shape of a screen, a tall column is split into subcolumns, and a long
 * run of columns wraps onto a new band below, like lines of text.
 */
function positionColumns(columns, predecessors, nodeCount) {
  const maxRows = Math.max(16, Math.ceil(Math.sqrt(nodeCount * 2)));
  const screenWidth = COLUMNS_PER_SCREEN * COLUMN_SPACING;
  const maxWidth = Math.max(screenWidth, Math.sqrt(nodeCount) * COLUMN_SPACING * 1.5);
  const longestColumn = columns.reduce((longest, column) => Math.max(longest, column.length), 1);
  const bandHeight = (Math.min(maxRows, longestColumn) + 1) * ROW_SPACING;

  const centres = new Map();
  let columnX = 0;
  let bandY = 0;
  for (const column of columns) {
    if (columnX > maxWidth) {
      columnX = 0;
      bandY += bandHeight;
    }

    // Ordering nodes by their predecessors' average height avoids many crossings. This is known as
    // the barycentre heuristic.
    const wantedY = new Map(column.map((id) => [id, averageY(predecessors.get(id), centres)]));
    column.sort((a, b) => wantedY.get(a) - wantedY.get(b));

    const subcolumnCount = Math.ceil(column.length / maxRows);
    const rowCount = Math.ceil(column.length / subcolumnCount);
    for (const [index, id] of column.entries()) {
      const rowFromMiddle = Math.floor(index / subcolumnCount) - (rowCount - 1) / 2;
      const x = columnX + (index % subcolumnCount) * SUBCOLUMN_SPACING;
      centres.set(id, { x, y: bandY + rowFromMiddle * ROW_SPACING });
    }
    columnX += (subcolumnCount - 1) * SUBCOLUMN_SPACING + COLUMN_SPACING;
  }
  return centres;
}

/** Returns the average `y` of those of `ids` that already have a position, or 0 if none has. */
function averageY(ids, centres) {
  const positioned = ids.filter((id) => centres.has(id));
  if (positioned.length === 0) return 0;
  return positioned.reduce((sum, id) => sum + centres.get(id).y, 0) / positioned.length;
}

/** Returns the SVG path of an edge between two boxes, which are given by their centres. */
function edgePath(from, to) {
  const halfWidth = BOX_SIZE.width / 2;

  // An edge within one column loops out to the right.
  if (from.x === to.x) {
    const side = from.x + halfWidth;
    const loopX = side + 40;
    const startY = from.y + 6;
    const endY = to.y + 6;
    return `M${side} ${startY}C${loopX} ${startY} ${loopX} ${endY} ${side} ${endY}`;
  }

  // Any other edge joins the sides that face each other. One that points left runs a little lower,
  // so that it doesn't cover an edge in the other direction.
  const direction = Math.sign(to.x - from.x);
  const drop = direction < 0 ? 9 : 0;
  const start = { x: from.x + direction * halfWidth, y: from.y + drop };
  const end = { x: to.x - direction * halfWidth, y: to.y + drop };

  // A level edge that skips a column arches, or it would run behind the box in between.
  const skipsColumn = Math.abs(end.x - start.x) > COLUMN_SPACING;
  const isLevel = Math.abs(end.y - start.y) < ROW_SPACING;
  const arch = skipsColumn && isLevel ? -direction * ROW_SPACING * 0.8 : 0;
  const controlOffset = (end.x - start.x) / (arch ? 5 : 2);

  const firstControl = `${start.x + controlOffset} ${start.y + arch}`;
  const secondControl = `${end.x - controlOffset} ${end.y + arch}`;
  return `M${start.x} ${start.y}C${firstControl} ${secondControl} ${end.x} ${end.y}`;
}
