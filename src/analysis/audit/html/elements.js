// Helpers that build the page's HTML elements.
//
// Text from the report is only ever added as a text node, so it can't become markup.

/** The report's labels, grouped by the CSS class that gives them their colour. */
const LABELS_BY_COLOUR = {
  good: ["passes", "adequate", "proved", "open"],
  warn: ["partial", "unknown", "review"],
  bad: ["fails", "at-risk", "inadequate", "degraded", "refuted"],
};

function byId(id) {
  return document.getElementById(id);
}

/** Returns whether a node has a failing verdict or violates a requirement. */
function failsAudit(node) {
  return node.violatesRequirement || LABELS_BY_COLOUR.bad.includes(node.verdict);
}

/** Returns a node's kind, such as "agent" or "external service". */
function kindLabel(node) {
  return node.external ? `external ${node.kind}` : node.kind;
}

/**
 * Creates an element. `selector` is a tag followed by any classes, as in "span.badge".
 *
 * Children may be nested in arrays. A child that is false, null, undefined or empty is left out, so
 * a caller can write `condition && child`.
 */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const created = document.createElement(tag);
  created.classList.add(...classes);

  for (const child of children.flat(Infinity)) {
    if (child || child === 0) created.append(child);
  }
  return created;
}

function button(className, text, onClick) {
  const created = element(`button.${className}`, text);
  created.onclick = onClick;
  return created;
}

/**
 * Creates a badge in the colour of `label`. The label becomes a class name, so it must be one of
 * the report's fixed words and never a user's text.
 */
function badge(label, text = label) {
  const colours = Object.keys(LABELS_BY_COLOUR);
  const colour = colours.find((name) => LABELS_BY_COLOUR[name].includes(label));
  return element(`span.badge.${colour ?? label}`, text);
}

function formatNumber(number) {
  return number.toLocaleString("en");
}

/** Formats a count with its noun, such as "1 node" or "1,200 nodes". */
function pluralize(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins the facts that are present with dots, as in "write · open". */
function joinFacts(facts) {
  return facts.filter(Boolean).join(" · ");
}

/**
 * Renders the first `pageSize` items into `container`. Returns the container, and a button that
 * adds five times as many with each click.
 */
function paginate(container, items, pageSize, render) {
  let shownCount = 0;
  const moreButton = button("more", "", () => showMore(pageSize * 5));

  function showMore(count) {
    const nextItems = items.slice(shownCount, shownCount + count);
    container.append(...nextItems.map(render));
    shownCount += count;

    moreButton.hidden = shownCount >= items.length;
    moreButton.textContent = `Show more (${formatNumber(items.length - shownCount)} left)`;
  }

  showMore(pageSize);
  return [container, moreButton];
}

/** Creates a paginated bullet list, or returns null if there are no items. */
function bulletList(items, pageSize = 8, render = (item) => item) {
  if (items.length === 0) return null;
  return paginate(element("ul"), items, pageSize, (item) => element("li", render(item)));
}

/** Puts a heading over `content`, or returns null if there is no content. */
function withHeading(title, content) {
  return content ? [element("h3", title), content] : null;
}
