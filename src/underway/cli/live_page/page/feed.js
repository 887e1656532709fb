// Asks `underway ui` for the latest report, for as long as the tab can be seen.

import { duration } from "./words.js";

const EVERY_MS = 1000;
const PATIENCE_MS = 5000;
const SLOW_S = 10;
const ENDED = "The command `underway ui` does not answer. If it has ended, run it and open the new address.";
const REPLACED = "The command `underway ui` has been started again. Open the address that it has printed.";

/** Calls `show` after each attempt with the last report, its age in seconds, and why it is stale if it is. */
export async function follow(show) {
  let edition = "";
  let report = null;
  let readAt = null;
  for (;;) {
    let outage;
    try {
      const state = await ask(edition);
      if (state.report) ({ edition, report } = state);
      if (state.age_s !== null) readAt = Date.now() - 1000 * state.age_s;
      outage = whyStale(state);
    } catch (error) {
      outage = { why: error.cause === 403 ? REPLACED : ENDED };
    }
    try {
      show(report, (Date.now() - readAt) / 1000, outage);
    } catch (error) {
      reportError(error);
      show(null, 0, { why: "This page cannot draw the report. Reload it, or use `underway status`." });
    }
    await nextTurn();
  }
}

async function ask(edition) {
  const response = await fetch(`state?known=${edition}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(response.statusText, { cause: response.status });
  return response.json();
}

function whyStale({ problem, detail, reading_s: readingS, age_s: ageS }) {
  if (problem) return { why: `The cluster cannot be read: ${problem}.`, detail, ofCluster: true };
  if (readingS > SLOW_S) {
    return { why: `The cluster has not answered for ${duration(readingS)}.`, ofCluster: true };
  }
  // Nothing was read while no tab was looking.
  return ageS > 2 * SLOW_S ? { why: "The cluster is being read again." } : null;
}

async function nextTurn() {
  await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
  if (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
