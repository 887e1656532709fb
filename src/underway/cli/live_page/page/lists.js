// Lists that the filter narrows, and that show more on request.

import { h } from "./dom.js";
import { number } from "./words.js";

// Each item of a report is drawn for the filter once, and not at every key.
const texts = new WeakMap();

/**
 * A list is `{name, pageSize, key, draw, about}`. `key` gives a text that tells an item from the others.
 * The filter looks at all that `draw` shows of an item, and at any further texts that `about` gives.
 */
export function filtered(view, list, items) {
  if (!view.words.length) return items;
  return items.filter((item) => {
    if (!texts.has(item)) {
      texts.set(item, [textOf(list.draw(item)), ...(list.about?.(item) ?? [])].join(" ").toLowerCase());
    }
    return view.words.every((word) => texts.get(item).includes(word));
  });
}

function textOf(element) {
  const titles = [...element.querySelectorAll("[title]")].map((each) => each.title);
  return [element.textContent, ...titles].join(" ");
}

/** The first page, or as many as the reader has asked for, inside `wrap`; and a button for the next. */
export function paged(view, list, items, wrap = (drawn) => drawn) {
  const { name, pageSize, key, draw } = list;
  const idOf = (item) => encodeURIComponent(`${name}:${key(item)}`);
  // What is new must not push away what the reader has opened, or is at.
  const last = items.findLastIndex((item) => view.inUse.has(idOf(item)));
  const count = Math.max(view.lengths.get(name) ?? pageSize, last + 1);
  const named = (item) => Object.assign(draw(item), { id: idOf(item), tabIndex: -1 });
  const drawn = items.slice(0, count).map(named);
  const rest = items.length - count;
  if (rest <= 0) return wrap(drawn);
  const label = rest > pageSize ? `Show ${pageSize} more of ${number(rest)}` : `Show ${rest} more`;
  const wish = { "data-list": name, "data-length": count + pageSize, "data-first": idOf(items[count]) };
  return [wrap(drawn), h("button.more", wish, label)];
}

/** The ids of the elements that hold the focus, or something that the reader has opened. */
export function idsInUse() {
  const ids = new Set();
  for (let each of [document.activeElement, ...document.querySelectorAll("main details[open]")]) {
    for (; each; each = each.parentElement) ids.add(each.id);
  }
  return ids;
}
