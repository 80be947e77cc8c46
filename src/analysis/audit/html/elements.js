// The pieces that the page is made of. Users' text only ever becomes a text node.

const TONES = {
  good: ["passes", "adequate", "proved", "open"],
  warn: ["partial", "unknown", "review"],
  bad: ["fails", "at-risk", "inadequate", "degraded", "refuted"],
};

const fails = (node) => node.violates || TONES.bad.includes(node.verdict);
const byId = (id) => document.getElementById(id);

/** `name` is a tag and its classes, as in `span.badge`. Children that are false are left out. */
function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children.flat(Infinity)) if (child || child === 0) made.append(child);
  return made;
}

function button(classes, label, onclick) {
  return Object.assign(element(`button.${classes}`, label), { onclick });
}

/** One of the report's own labels, in the colour of what it means. */
function badge(label, text = label) {
  const tone = Object.keys(TONES).find((it) => TONES[it].includes(label)) ?? label;
  return element(`span.badge.${tone}`, text);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Fills `holder` with the first `size` items, and returns it with a button that adds more. */
function paged(holder, items, size, render) {
  let shown = 0;
  const more = button("more", "", () => grow(size * 5));
  const grow = (by) => {
    holder.append(...items.slice(shown, (shown += by)).map(render));
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
  };
  grow(size);
  return [holder, more];
}

function bullets(lines, size = 8, render = (line) => line) {
  return lines.length > 0 && paged(element("ul"), lines, size, (line) => element("li", render(line)));
}

/** A heading over `content`, or nothing if there is no content. */
function titled(title, content) {
  return content && [element("h3", title), content];
}
