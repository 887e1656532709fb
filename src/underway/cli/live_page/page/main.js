// Puts the page together from each report, and from what the reader has chosen to see.

import { clusters } from "./clusters.js";
import { h, update } from "./dom.js";
import { follow } from "./feed.js";
import { idsInUse } from "./lists.js";
import { details, note, prose, state } from "./parts.js";
import { routes } from "./routes.js";
import { subdomains } from "./subdomains.js";
import { summary, verdict } from "./summary.js";
import { timeline } from "./timeline.js";
import { duration } from "./words.js";

const LIVE_S = 4;

const main = document.querySelector("main");
const view = { words: [], lengths: new Map(), inUse: new Set() };
let latest = null;

function drawReport() {
  if (!latest) return update(main, note("Waiting for the first report."));
  view.inUse = idsInUse();
  const column = (id, ...sections) => h("div.column", { id }, sections.map((draw) => draw(latest, view)));
  const columns = h("div.columns", column("wide", subdomains), column("narrow", timeline, routes));
  update(main, summary(latest, view), clusters(latest, view), columns);
}

/** `outage` is `{why, detail, ofCluster}`. One that a release was about to cause is no alarm, for a while. */
function drawFrame(ageS, outage) {
  const expected = outage?.ofCluster && ageS < latest?.expected_outage?.for_s && latest.expected_outage;
  const tone = expected ? "progress" : "failure";
  const why = expected ? `The hub's API server is away while ${expected.why}.` : outage?.why;
  const banner = outage && h(`div.${tone}`, h("p", h("b", "Not live. "), prose(why)), details(outage.detail));
  update(document.getElementById("place"), latest && place(latest));
  update(document.getElementById("pulse"), pulse(ageS, outage && tone));
  update(document.getElementById("outage"), banner);
  document.body.classList.toggle("stale", Boolean(outage));
  // A tab out of sight reads nothing, so its title must claim nothing.
  const news = document.hidden ? null : outage ? "Not live" : latest && verdict(latest).words;
  document.title = [news, latest?.namespace, "Underway"].filter(Boolean).join(" · ");
}

function pulse(ageS, outageTone) {
  if (!latest) return outageTone && state(outageTone, "No data");
  if (outageTone) return state(outageTone, `Stale: what you see is ${duration(ageS)} old.`);
  return ageS > LIVE_S ? state("warning", `As of ${duration(ageS)} ago`) : state("well", "Live");
}

function place({ topology, namespace, context, version }) {
  const facts = { topology, namespace, context, version };
  return Object.entries(facts).map(([name, value]) => value && h("span", `${name} `, h("b", value)));
}

document.getElementById("filter").addEventListener("input", ({ target }) => {
  view.words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
  drawReport();
});

main.addEventListener("click", ({ target }) => {
  const { list, length, first } = target.dataset;
  if (list === undefined) return;
  view.lengths.set(list, Number(length));
  drawReport();
  document.getElementById(first)?.focus();
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden) drawFrame(0, null);
  update(document.getElementById("pulse"), state("unknown", "Catching up"));
});

follow((report, ageS, outage) => {
  if (report !== latest || !report) {
    latest = report;
    drawReport();
  }
  drawFrame(ageS, outage);
});
