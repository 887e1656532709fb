// A Release: how far it has got, and its steps in each cluster.

import { h } from "./dom.js";
import { bar, glyph, note, prose, state } from "./parts.js";
import { spaced } from "./words.js";

const STEPS = {
  Pending: { tone: "pending", words: "to come" },
  InProgress: { tone: "progress", words: "now" },
  Succeeded: { tone: "well", words: "done" },
  Skipped: { tone: "well", words: "skipped" },
  Failed: { tone: "failure", words: "failed" },
};
const RELEASE_TONES = { Applied: "well", Failed: "failure", Aborted: "warning", Paused: "held" };
const LOG_LINES = 20;

/** Those that have not ended, or else the latest. They come with the lowest version first. */
export function currentReleases(report) {
  const unfinished = report.releases.filter((each) => !hasEnded(each));
  return unfinished.length ? unfinished : report.releases.slice(-1);
}

export function hasEnded(release) {
  return release.state === "Applied" || release.state === "Aborted";
}

export function stepTone(progress) {
  return STEPS[progress].tone;
}

function step(name, progress) {
  const { tone, words } = STEPS[progress];
  const said = h(progress === "Skipped" ? "small" : "span.unseen", ` ${words}`);
  return h(`li.step.${tone}`, { title: words }, glyph(tone), h("span", name, said));
}

/** All that are drawn, as in `underway status`. Until its nodes have been seen, each phase is one step. */
function stepsOf(cluster) {
  const nodes = cluster.nodes.length ? cluster.nodes : [cluster];
  const phases = nodes.flatMap((each) => [each.os, each.kubernetes]);
  return [...phases, packagedStep(cluster), ...cluster.charts.map((each) => each.state)];
}

/** They end with the phase of Kubernetes, also where that was skipped without a look at them. */
function packagedStep({ packaged, kubernetes }) {
  return packaged === "Pending" && kubernetes === "Skipped" ? "Skipped" : packaged;
}

export function phaseSteps({ os, kubernetes }) {
  return h("ol.steps", step("OS", os), step("Kubernetes", kubernetes));
}

export function releaseProgress(release) {
  const { name, version, applied_version: before, failure } = release;
  const steps = release.clusters.flatMap(stepsOf);
  const count = (tone) => steps.filter((each) => stepTone(each) === tone).length;
  const measured = steps.length > 0 && release.state !== "Applied";
  return h(
    "div.release",
    h(
      "div.heading",
      h("h3", `Release ${name}`),
      h("span.versions", before && before !== version ? `${before} → ${version}` : `to ${version}`),
      release.drift
        ? state("warning", "applied, but no longer matches")
        : state(RELEASE_TONES[release.state] ?? "progress", spaced(release.state)),
      measured && h("span.aside", `${count("well")} of ${steps.length} steps done`),
    ),
    measured && bar(["well", "failure", "progress", "pending"].map((tone) => [tone, count(tone)])),
    release.state === "Aborted" && note(release.message),
    failure && h("p", state("failure", `${failure.subject} in ${failure.cluster}`), " ", prose(failure.message)),
    failure?.log && h("pre", { tabindex: 0 }, failure.log.trimEnd().split("\n").slice(-LOG_LINES).join("\n")),
  );
}

export function chartSteps(cluster) {
  const steps = cluster.charts.map((each) => step([each.chart, h("small", ` ${each.version}`)], each.state));
  return h("div.charts", h("span.aside", "Charts"), h("ol", step("packaged", packagedStep(cluster)), steps));
}
