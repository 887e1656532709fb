// The changes of the active, the latest first, with the time that each stage took.

import { h } from "./dom.js";
import { bar, matches, note, paged, section } from "./parts.js";
import { between, milliseconds, number } from "./words.js";

const PAGE = 4;
const STAGES = ["detect", "fence", "promote", "route"];

export function timeline(report, view) {
  if (!report.subdomains.length) return null;
  const found = report.changes.filter((each) => matches(view, each.subdomain, each.old, each.new));
  const draw = (shown) => h("ol", shown.map((each) => change(each, report.at)));
  return section(
    "timeline",
    "Switchovers and failovers",
    null,
    paged(view, "timeline", found, PAGE, draw),
    !report.changes.length && h("p.note.none", "No active has changed yet."),
    !found.length && report.changes.length > 0 && note("No recent one matches the filter."),
  );
}

function change(each, now) {
  const position = each.old_position === null ? "an unknown position" : number(each.old_position);
  return h(
    each.kind === "Switchover" ? "li.planned" : "li.unplanned",
    { id: `change-${each.subdomain}-${each.epoch}` },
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
