// The map: clusters, their nodes, the engines on each, and a release as it moves over them.

import { h } from "./dom.js";
import { engineTone, flattened, namesOf, unlessOldNews } from "./health.js";
import { filtered, paged } from "./lists.js";
import { glyph, note, section, state, urgency, worst } from "./parts.js";
import { chartSteps, currentReleases, hasEnded, phaseSteps, releaseProgress, stepTone } from "./release.js";
import { duration, number, spaced } from "./words.js";

const HUB = "hub";
const NO_NODE = "no node";
const NODES_SHOWN = 12;
const ENGINES_NAMED = 5;

export function clusters(report, view) {
  const releases = currentReleases(report);
  const found = survey(report, releases);
  if (!report.topology && !report.subdomains.length) return null;
  const drawn = found.map((each) => cluster(each, view)).filter(Boolean);
  return section(
    "clusters",
    "Clusters",
    h("span.aside.legend", h("span.engine.active", "● active"), h("span.engine", "○ standby")),
    releases.map(releaseProgress),
    h("div.map", drawn),
    !drawn.length && note("None matches the filter."),
  );
}

/** Only the nodes that hold an engine or are part of a release are known. */
function survey(report, releases) {
  const found = new Map();
  const entry = (map, name, blank) => map.get(name) ?? map.set(name, { name, ...blank }).get(name);
  const clusterOf = (name) => entry(found, name, { nodes: new Map() });
  const nodeOf = (cluster, name) => entry(clusterOf(cluster).nodes, name, { engines: [] });

  const said = new Map(flattened(report.causes).map((each) => [each.subject, each.severity]));
  clusterOf(HUB).standing = hubState(report.masters, said);
  for (const each of report.clusters) clusterOf(each.name).standing = memberState(each, said, report);
  for (const each of report.nodes) nodeOf(HUB, each.name).health = each;
  for (const subdomain of report.subdomains) {
    for (const engine of subdomain.engines) {
      const tone = engineTone(engine, report, subdomain);
      nodeOf(engine.cluster ?? HUB, engine.node ?? NO_NODE).engines.push({ ...engine, tone });
    }
  }
  const release = releases.find((each) => each.clusters.length);
  if (release && (!hasEnded(release) || release.state === "Aborted")) {
    for (const progress of release.clusters) {
      clusterOf(progress.name).progress = progress;
      for (const each of progress.nodes) nodeOf(progress.name, each.name).progress = each;
    }
  }
  return [...found.values()];
}

/** Nothing, if the filter finds nothing in it. */
function cluster({ name, nodes, standing, progress }, view) {
  const all = [...nodes.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (all.length > NODES_SHOWN) all.sort((a, b) => nodeUrgency(a) - nodeUrgency(b));
  const foreign = progress?.foreign_plans.join(", ");
  const frame = (content) =>
    h(
      "article.cluster",
      { id: `cluster-${name}` },
      h("div.heading", h("h3", name), standing?.cloneNode(true)),
      content,
      progress && [!progress.nodes.length && phaseSteps(progress), chartSteps(progress)],
      foreign && note(`Plans that are not Underway's may take nodes down at any time: ${foreign}`),
    );
  const list = {
    name: `nodes of ${name}`,
    pageSize: NODES_SHOWN,
    key: (each) => each.name,
    draw: node,
    about: (each) => [`${name}/${each.name}`, ...each.engines.flatMap(namesOf)],
  };
  const whole = filtered(view, { draw: () => frame() }, [nodes]).length > 0;
  const found = whole ? all : filtered(view, list, all);
  if (!whole && !found.length) return null;
  if (!all.length) return frame(note("No engine runs here."));
  return frame(paged(view, list, found, (drawn) => h("ul.nodes", drawn)));
}

/** `said` has the severity of each subject among the causes, which know what is planned. */
function memberState(member, said, report) {
  const severity = said.get(`cluster/${member.name}`);
  if (member.silent_s !== null) {
    return state(severity === "progress" ? severity : "unknown", `silent for ${duration(member.silent_s)}`);
  }
  const tone = member.state === "Connected" ? unlessOldNews("well", report) : (severity ?? "warning");
  return state(tone, spaced(member.state));
}

function hubState(masters, said) {
  if (masters === "silent") return state(said.get("masters"), "masters silent");
  if (said.has(`cluster/${HUB}`)) return state(said.get(`cluster/${HUB}`), "agent silent");
  return masters === "answer" ? state("well", "masters answer") : null;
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
    progress && phaseSteps(progress),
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
