// What several sections are built from.

import { h } from "./dom.js";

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
  return h("section", { id, "aria-label": title, tabindex: -1 }, h("div.heading", h("h2", title), aside), content);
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

/** A message, with the commands that it quotes in backticks set as code. */
export function prose(message) {
  return message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

/** An error in the words of whatever has failed, for those who ask. */
export function details(error) {
  return error && h("details.error", h("summary", "Details"), h("code", error));
}
