// The changes of the active, the latest first, with the time that each stage took.

import { h } from "./dom.js";
import { namesOf } from "./health.js";
import { filtered, paged } from "./lists.js";
import { bar, note, section } from "./parts.js";
import { between, milliseconds, number } from "./words.js";

const PAGE = 4;
const STAGES = ["detect", "fence", "promote", "route"];

export function timeline(report, view) {
  if (!report.subdomains.length) return null;
  const known = new Map(report.subdomains.flatMap(({ driver, engines }) =>
    engines.map((engine) => [engine.name, [driver, ...namesOf(engine)]]),
  ));
  const list = {
    name: "timeline",
    pageSize: PAGE,
    key: (each) => `${each.subdomain} ${each.epoch}`,
    draw: (each) => change(each, report.at),
    about: (each) => [each.old, each.new].flatMap((name) => known.get(name) ?? []),
  };
  const found = filtered(view, list, report.changes);
  return section(
    "timeline",
    "Switchovers and failovers",
    null,
    paged(view, list, found, (drawn) => h("ol", drawn)),
    !report.changes.length && h("p.note.none", "No active has changed yet."),
    !found.length && report.changes.length > 0 && note("No recent one matches the filter."),
  );
}

function change(each, now) {
  const position = each.old_position === null ? "an unknown position" : number(each.old_position);
  return h(
    each.kind === "Switchover" ? "li.planned" : "li.unplanned",
    h(
      "div.heading",
      h("h3", each.kind),
      h("span", `${each.old} → ${each.new}`),
      h("time.aside", { datetime: each.at, title: each.at }, `${between(each.at, now)} ago`),
    ),
    h(
      "details",
      h("summary", each.why),
      note(`Epoch ${each.epoch} began at ${each.at}, with ${each.new} at ${number(each.new_position)}.`),
      note(`${each.old} was at ${position}. Fenced: ${each.proof}`),
    ),
    each.stages && stages(each.stages),
  );
}

function stages(timed) {
  const taken = STAGES.map((name) => [name, timed[`${name}_ms`]]).filter(([, ms]) => ms > 0);
  const key = ([name, ms]) => h(`span.key.${name}`, `${name} ${milliseconds(ms)}`);
  return [bar(taken), h("p.keys", taken.map(key))];
}
