// What several sections are built from.

import { h } from "./dom.js";
import { number } from "./words.js";

/** From the most urgent. Each has a shape of its own as well as a colour. */
const GLYPHS = { failure: "✕", warning: "!", unknown: "?", held: "", progress: "", pending: "", well: "✓" };
const TONES = Object.keys(GLYPHS);

export function urgency(tone) {
  return TONES.indexOf(tone);
}

export function worst(tones) {
  return TONES.find((tone) => tones.includes(tone)) ?? "well";
}

export function glyph(tone) {
  return h(`span.glyph.${tone}`, { "aria-hidden": "true" }, GLYPHS[tone]);
}

export function state(tone, words) {
  return h(`span.state.${tone}`, glyph(tone), h("span", words));
}

export function section(id, title, aside, ...content) {
  return h("section", { id, "aria-label": title }, h("div.heading", h("h2", title), aside), content);
}

export function note(...content) {
  return h("p.note", content);
}

/** A bar of `[className, size]` parts. The words beside it must say the same. */
export function bar(parts) {
  const drawn = parts.filter(([, size]) => size > 0);
  const spans = drawn.map(([name, size]) => h(`span.${name}`, { style: `flex-grow: ${size}` }));
  return h("div.bar", { "aria-hidden": "true" }, spans);
}

/** The first page of a list, or as many as the reader has asked for, and a button for the next. */
export function paged(view, name, items, pageSize, draw) {
  const shown = items.slice(0, pageSize * (view.pages.get(name) ?? 1));
  const rest = items.length - shown.length;
  const label = rest > pageSize ? `Show ${pageSize} more of ${number(rest)}` : `Show ${rest} more`;
  return [draw(shown), rest > 0 && h("button.more", { "data-more": name }, label)];
}

export function matches(view, ...texts) {
  return texts.some((text) => text?.toLowerCase().includes(view.filter));
}
