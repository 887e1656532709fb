// Each sub-domain with its engines, the most urgent first.

import { h } from "./dom.js";
import { engineTone, isOldNews, namesOf, subdomainTones, unlessOldNews } from "./health.js";
import { filtered, paged } from "./lists.js";
import { note, prose, section, state, urgency } from "./parts.js";
import { counted, duration, number, spaced } from "./words.js";

const PAGE = 10;
const FRESH_S = 3;
const READY_WORDS = { well: "ready", held: "ready, on hold" };
const DATASET_TONES = { Loaded: "well", Failed: "failure", Refused: "failure" };

export function subdomains(report, view) {
  if (report.member) return ownEngines(report, view);
  if (!report.topology && !report.subdomains.length) return null;
  const toneOf = subdomainTones(report);
  const list = {
    name: "subdomains",
    pageSize: PAGE,
    key: (each) => each.name,
    draw: (each) => subdomain(each, toneOf(each), report),
    about: (each) => each.engines.flatMap(namesOf),
  };
  const all = report.subdomains;
  const found = filtered(view, list, all).toSorted((a, b) => urgency(toneOf(a)) - urgency(toneOf(b)));
  return section(
    "subdomains",
    "Sub-domains",
    count(view, found, all),
    paged(view, list, found),
    !found.length && note(all.length ? "None matches the filter." : "The topology has no sub-domain yet."),
  );
}

function count(view, found, all) {
  return h("span.count", view.words.length > 0 && `${number(found.length)} of `, number(all.length));
}

function subdomain(each, tone, report) {
  const datasets = each.datasets.map((one) => dataset(one, report));
  const facts = [each.driver, `durability: ${each.durability}`, each.epoch && `epoch ${each.epoch}`];
  const role = (engine) =>
    (engine.name === each.partner ? "partner" : engine.role) + (engine.name === each.spare ? " (spare)" : "");
  const row = (engine) => [
    engine.name,
    h(`span.role.${engine.role}`, role(engine)),
    [state(engineTone(engine, report, each), spaced(engine.state)), age(engine)],
    lag(engine, each.driver),
    [report.clusters.length > 0 && h("span.aside", `${engine.cluster ?? "?"}/`), engine.node ?? "no node"],
    h("span.aside", { title: engine.image }, shortImage(engine.image)),
  ];
  return h(
    "article.subdomain",
    h(
      "div.heading",
      h("h3", each.name),
      state(tone, standing(each, tone, report)),
      h("span.aside", facts.filter(Boolean).join(" · ")),
    ),
    table(["Engine", "Role", "State", "Lag", "Node", "Image"], each.engines.map(row).map(tableRow)),
    datasets.length > 0 && h("p.datasets", h("span.aside", "Datasets"), datasets),
    each.engines.map(setAside),
    each.waiting && note(h("b", "Now: "), prose(each.waiting.message)),
    each.if_active_died && note(each.if_active_died),
  );
}

function standing(each, tone, report) {
  if (each.writes === null) return each.ready && isOldNews(report) ? "last known to be ready" : "unknown";
  if (!each.writes) return "takes no writes";
  if (each.waiting) return spaced(each.waiting.reason);
  if (each.ready && each.protected === false) return "no second copy";
  return each.ready ? (READY_WORDS[tone] ?? "needs a look") : "not ready";
}

function setAside({ name, set_aside: folders }) {
  return folders.length > 0 && h("p.kept", state("warning", `Set aside on ${name}: ${folders.join(", ")}`));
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
    h("span", { title: image }, shortImage(image)),
  ];
  const draw = (each) => tableRow(row(each));
  const list = { name: "engines", pageSize: 5 * PAGE, key: (each) => each.name, draw };
  const found = filtered(view, list, engines);
  const wrap = (rows) => table(["Engine", "Clients", "State", "Node", "Image"], rows);
  return section("engines", "Engines", count(view, found, engines), paged(view, list, found, wrap));
}

function tableRow([name, ...cells]) {
  return h("tr", h("th", { scope: "row" }, name), cells.map((content) => h("td", content)));
}

function table(columns, rows) {
  const head = h("tr", columns.map((name) => h("th", { scope: "col" }, name)));
  return rows.length > 0 && h("table", h("thead", head), h("tbody", rows));
}
