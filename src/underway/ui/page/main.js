// Puts the page together from each report, and from what the reader has chosen to see.

import { clusters } from "./clusters.js";
import { h, update } from "./dom.js";
import { follow } from "./feed.js";
import { note, state } from "./parts.js";
import { routes } from "./routes.js";
import { subdomains } from "./subdomains.js";
import { summary, verdict } from "./summary.js";
import { timeline } from "./timeline.js";
import { duration } from "./words.js";

const LIVE_S = 4;

const main = document.querySelector("main");
const view = { filter: "", pages: new Map() };
let latest = null;

function drawReport() {
  if (!latest) return update(main, note("Waiting for the first report."));
  const column = (id, ...sections) => h("div.column", { id }, sections.map((draw) => draw(latest, view)));
  const columns = h("div.columns", column("wide", subdomains), column("narrow", timeline, routes));
  update(main, summary(latest, view), clusters(latest, view), columns);
}

function drawFrame(ageS, outage) {
  update(document.getElementById("place"), latest && place(latest));
  update(document.getElementById("pulse"), pulse(ageS, outage));
  update(document.getElementById("outage"), outage && h("p", h("b", "Not live. "), outage));
  document.body.classList.toggle("stale", Boolean(outage));
  // A tab out of sight reads nothing, so its title must claim nothing.
  const news = document.hidden ? null : outage ? "Not live" : latest && verdict(latest).words;
  document.title = [news, latest?.namespace, "Underway"].filter(Boolean).join(" · ");
}

function pulse(ageS, outage) {
  if (!latest) return outage && state("failure", "No data");
  if (outage) return state("failure", `Stale: what you see is ${duration(ageS)} old.`);
  return ageS > LIVE_S ? state("warning", `As of ${duration(ageS)} ago`) : state("well", "Live");
}

function place({ topology, namespace, context, version }) {
  const facts = { topology, namespace, context, version };
  return Object.entries(facts).map(([name, value]) => value && h("span", `${name} `, h("b", value)));
}

main.addEventListener("input", ({ target }) => {
  view.filter = target.value.trim().toLowerCase();
  drawReport();
});

main.addEventListener("click", ({ target }) => {
  const list = target.dataset.more;
  if (list === undefined) return;
  view.pages.set(list, (view.pages.get(list) ?? 1) + 1);
  drawReport();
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
