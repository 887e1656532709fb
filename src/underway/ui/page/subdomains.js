// Each sub-domain with its engines, the most urgent first.

import { h } from "./dom.js";
import { condition, engineTone, subdomainTones, unlessOldNews } from "./health.js";
import { matches, note, paged, section, state, urgency } from "./parts.js";
import { counted, duration, number, spaced } from "./words.js";

const PAGE = 10;
const FILTER = "Filter by name, node or image";
const FRESH_S = 3;
const READY_WORDS = { well: "ready", unknown: "last known to be ready", held: "ready, on hold" };
const DATASET_TONES = { Loaded: "well", Failed: "failure", Refused: "failure" };

export function subdomains(report, view) {
  if (report.member) return ownEngines(report, view);
  if (!report.topology && !report.subdomains.length) return null;
  const toneOf = subdomainTones(report);
  const found = report.subdomains
    .filter(({ name, driver, engines }) => matches(view, name, driver, ...engines.flatMap(searchable)))
    .sort((a, b) => urgency(toneOf(a)) - urgency(toneOf(b)));
  const draw = (shown) => shown.map((each) => subdomain(each, toneOf(each), report));
  return section(
    "subdomains",
    "Sub-domains",
    [
      h("span.count", view.filter && `${number(found.length)} of `, number(report.subdomains.length)),
      h("input", { id: "filter", type: "search", placeholder: FILTER, "aria-label": FILTER }),
    ],
    paged(view, "subdomains", found, PAGE, draw),
    !found.length && note(view.filter ? "None matches the filter." : "The topology has no sub-domain yet."),
  );
}

function searchable(engine) {
  return [engine.name, engine.cluster, engine.node, engine.image];
}

function subdomain(each, tone, report) {
  const datasets = each.datasets.map((one) => dataset(one, report));
  const facts = [each.driver, each.durability, each.epoch && `epoch ${each.epoch}`];
  const row = (engine) => [
    engine.name,
    h(`span.role.${engine.role}`, engine.name === each.partner ? "partner" : engine.role),
    [state(engineTone(engine, report), spaced(engine.state)), age(engine)],
    lag(engine, each.driver),
    [report.clusters.length > 0 && h("span.aside", `${engine.cluster ?? "?"}/`), engine.node ?? "no node"],
    h("span.aside", { title: engine.image }, shortImage(engine.image)),
  ];
  return h(
    "article.subdomain",
    h(
      "div.heading",
      h("h3", each.name),
      state(tone, standing(each, tone)),
      h("span.aside", facts.filter(Boolean).join(" · ")),
    ),
    table(["Engine", "Role", "State", "Lag", "Node", "Image"], each.engines.map(row)),
    datasets.length > 0 && h("p.datasets", h("span.aside", "Datasets"), datasets),
    each.waiting && note(h("b", "Now: "), each.waiting.message),
    each.if_active_died && note(each.if_active_died),
  );
}

function standing(each, tone) {
  if (condition(each, "Available")?.status === "False") return "takes no writes";
  if (each.waiting) return spaced(each.waiting.reason);
  return each.ready ? (READY_WORDS[tone] ?? "needs a look") : "not ready";
}

function shortImage(image) {
  return image?.split("/").pop().replace(/@sha256:(.{8}).*/, "@$1");
}

function age({ age_s: seconds }) {
  return seconds > FRESH_S && h("small", ` ${duration(seconds)} ago`);
}

function lag(engine, driver) {
  if (engine.role === "active") return "";
  if (engine.lag === null) return h("span.aside", "unknown");
  return driver === "custom" ? counted(engine.lag, "transaction") : `${number(engine.lag)} B`;
}

function dataset({ name, state: now, version, wanted, message }, report) {
  const words = now === "Loaded" ? `${name} ${version}` : `${name} ${wanted ?? ""}: ${message}`;
  return state(unlessOldNews(DATASET_TONES[now] ?? "progress", report), words);
}

/** A member knows its own engines, and not their roles. */
function ownEngines(report, view) {
  const { engines } = report;
  const row = ({ name, phase, routed, node, image }) => [
    name,
    routed ? "routed to" : "",
    state(engineTone({ state: phase }, report), spaced(phase)),
    node,
    shortImage(image),
  ];
  const draw = (shown) => table(["Engine", "Clients", "State", "Node", "Image"], shown.map(row));
  const count = h("span.count", number(engines.length));
  return section("engines", "Engines", count, paged(view, "engines", engines, 5 * PAGE, draw));
}

function table(columns, rows) {
  const cell = (content) => h("td", content);
  const row = ([name, ...rest]) => h("tr", h("th", { scope: "row" }, name), rest.map(cell));
  const head = h("tr", columns.map((name) => h("th", { scope: "col" }, name)));
  return rows.length > 0 && h("table", h("thead", head), h("tbody", rows.map(row)));
}
