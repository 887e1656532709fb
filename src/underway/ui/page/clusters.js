// The map: clusters, their nodes, the engines on each, and a release as it moves over them.

import { h } from "./dom.js";
import { engineTone, unlessOldNews } from "./health.js";
import { glyph, note, paged, section, state, urgency, worst } from "./parts.js";
import { chartSteps, currentReleases, hasEnded, releaseProgress, step, stepTone } from "./release.js";
import { duration, number, spaced } from "./words.js";

const HUB = "hub";
const NODES_SHOWN = 12;
const ENGINES_NAMED = 5;

export function clusters(report, view) {
  const releases = currentReleases(report);
  const found = survey(report, releases);
  if (!report.topology && !report.subdomains.length) return null;
  return section(
    "clusters",
    "Clusters",
    h("span.aside.legend", h("span.engine.active", "● active"), h("span.engine", "○ standby")),
    releases.map(releaseProgress),
    h("div.map", found.map((each) => cluster(each, view))),
  );
}

/** Only the nodes that hold an engine or are part of a release are known. */
function survey(report, releases) {
  const found = new Map();
  const entry = (map, name, blank) => map.get(name) ?? map.set(name, { name, ...blank }).get(name);
  const clusterOf = (name) => entry(found, name, { nodes: new Map() });
  const nodeOf = (cluster, name) => entry(clusterOf(cluster).nodes, name, { engines: [] });

  clusterOf(HUB).standing = mastersState(report.masters);
  for (const each of report.clusters) clusterOf(each.name).standing = memberState(each, report);
  for (const each of report.nodes) nodeOf(HUB, each.name).health = each;
  for (const engine of report.subdomains.flatMap((each) => each.engines)) {
    const tone = engineTone(engine, report);
    if (engine.node) nodeOf(engine.cluster ?? HUB, engine.node).engines.push({ ...engine, tone });
  }
  const release = releases.find((each) => each.clusters.length);
  for (const progress of release?.clusters ?? []) {
    const shown = !hasEnded(release) || release.state === "Aborted";
    if (shown) clusterOf(progress.name).progress = progress;
    for (const each of progress.nodes) nodeOf(progress.name, each.name).progress = shown && each;
  }
  return [...found.values()];
}

function cluster({ name, nodes, standing, progress }, view) {
  const all = [...nodes.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (all.length > NODES_SHOWN) all.sort((a, b) => nodeUrgency(a) - nodeUrgency(b));
  const foreign = progress?.foreign_plans.join(", ");
  return h(
    "article.cluster",
    h("div.heading", h("h3", name), standing),
    paged(view, `nodes of ${name}`, all, NODES_SHOWN, (shown) => h("ul.nodes", shown.map(node))),
    !all.length && note("No engine runs here."),
    progress && chartSteps(progress),
    foreign && note(`Plans that are not Underway's may take nodes down at any time: ${foreign}`),
  );
}

function memberState(member, report) {
  if (member.silent_s !== null) return state("unknown", `silent for ${duration(member.silent_s)}`);
  const tone = member.state === "Connected" ? unlessOldNews("well", report) : "warning";
  return state(tone, spaced(member.state));
}

function mastersState(masters) {
  if (masters === "silent") return state("failure", "masters silent");
  return masters === "answer" && state("well", "masters answer");
}

/** A node that reboots for a release is not ready, and has not failed. */
function nodeTone({ health, progress }) {
  const steps = progress ? [progress.os, progress.kubernetes].map(stepTone) : [];
  if (steps.includes("progress")) return "progress";
  return health?.ready === false ? "failure" : worst(steps);
}

function nodeUrgency(node) {
  return urgency(worst([nodeTone(node), ...node.engines.map((each) => each.tone)]));
}

function node(each) {
  const { name, health, progress, engines } = each;
  const tone = nodeTone(each);
  const news = health?.ready === false ? state(tone, "not ready") : health?.cordoned && "cordoned";
  return h(
    `li.node.${tone}`,
    h("div.heading", h("h4", name), news),
    progress && h("ol.steps", step("OS", progress.os), step("Kubernetes", progress.kubernetes)),
    h("div.engines", engines.length > ENGINES_NAMED ? engineCounts(engines) : engines.map(engineChip)),
  );
}

function engineChip(engine) {
  const about = `${engine.role}, ${spaced(engine.state)}`;
  return h(
    engine.role === "active" ? "span.engine.active" : "span.engine",
    { title: about },
    h("span", `${engine.role === "active" ? "●" : "○"} ${engine.name}`, h("span.unseen", ` ${about}`)),
    engine.tone !== "well" && glyph(engine.tone),
  );
}

function engineCounts(engines) {
  const actives = engines.filter((each) => each.role === "active").length;
  const unwell = engines.map((each) => each.tone).filter((tone) => tone !== "well");
  return [
    actives > 0 && h("span.engine.active", `● ${number(actives)} active`),
    actives < engines.length && h("span.engine", `○ ${number(engines.length - actives)} standby`),
    unwell.length > 0 && state(worst(unwell), `${number(unwell.length)} to look at`),
  ];
}
