// A Release: how far it has got, and its steps in each cluster.

import { h } from "./dom.js";
import { bar, glyph, note, state } from "./parts.js";
import { spaced } from "./words.js";

const STEP_TONES = { Pending: "pending", InProgress: "progress", Succeeded: "well", Skipped: "well", Failed: "failure" };
const STEP_WORDS = { Pending: "to come", InProgress: "now", Succeeded: "done", Skipped: "skipped", Failed: "failed" };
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
  return STEP_TONES[progress];
}

export function step(name, progress) {
  const tone = stepTone(progress);
  const words = h(progress === "Skipped" ? "small" : "span.unseen", ` ${STEP_WORDS[progress]}`);
  return h(`li.step.${tone}`, { title: STEP_WORDS[progress] }, glyph(tone), h("span", name, words));
}

export function releaseProgress(release) {
  const { name, version, applied_version: before, failure } = release;
  const steps = release.clusters.flatMap(({ nodes, charts }) => [
    ...nodes.flatMap((node) => [node.os, node.kubernetes]),
    ...charts.map((chart) => chart.state),
  ]);
  const count = (tone) => steps.filter((each) => stepTone(each) === tone).length;
  const measured = steps.length > 0 && release.state !== "Applied";
  return h(
    "div.release",
    h(
      "div.heading",
      h("h3", `Release ${name}`),
      h("span.versions", before && before !== version ? `${before} → ${version}` : version),
      state(RELEASE_TONES[release.state] ?? "progress", spaced(release.state)),
      measured && h("span.aside", `${count("well")} of ${steps.length} steps done`),
    ),
    measured && bar(["well", "failure", "progress", "pending"].map((tone) => [tone, count(tone)])),
    release.state === "Aborted" && note(release.message),
    failure && h("p", state("failure", `${failure.subject} in ${failure.cluster}`), ` ${failure.message}`),
    failure?.log && h("pre", { tabindex: 0 }, failure.log.trimEnd().split("\n").slice(-LOG_LINES).join("\n")),
  );
}

export function chartSteps({ packaged, charts }) {
  const steps = charts.map((each) => step([each.chart, h("small", ` ${each.version}`)], each.state));
  return h("div.charts", h("span.aside", "Charts"), h("ol", step("packaged", packaged), steps));
}
