// How an engine and a sub-domain stand.

import { worst } from "./parts.js";

const ENGINE_TONES = {
  Serving: "well",
  InSync: "well",
  Running: "well",
  Down: "failure",
  Disabled: "failure",
  Busy: "warning",
  Closed: "warning",
  Unknown: "unknown",
};

/** Only the masters keep the resources current. */
export function isOldNews(report) {
  return report.masters === "silent";
}

export function unlessOldNews(tone, report) {
  return isOldNews(report) ? "unknown" : tone;
}

/** An active can be open and still take no writes, as with a full volume. */
export function engineTone(engine, report, subdomain) {
  const inVain = engine.state === "Serving" && subdomain?.writes === false;
  if (engine.state === "Down" && isDownAsPlanned(subdomain, report)) return unlessOldNews("progress", report);
  return unlessOldNews(inVain ? "warning" : (ENGINE_TONES[engine.state] ?? "progress"), report);
}

function isDownAsPlanned({ name }, report) {
  const isExcused = (each) => each.reason === "EngineDown" && each.severity === "progress";
  return flattened(report.causes).some((each) => each.subject === name && isExcused(each));
}

/** All that a reader may know an engine by. */
export function namesOf(engine) {
  return [engine.name, `${engine.cluster}/${engine.node ?? ""}`, engine.image];
}

export function isUnseen(subdomain) {
  return subdomain.writes === null || subdomain.protected === null;
}

/** The causes and all their consequences, as one list. */
export function flattened(causes) {
  return causes.flatMap((cause) => [cause, ...flattened(cause.consequences)]);
}

/** A function from a sub-domain to its tone, which agrees with the causes that name it. */
export function subdomainTones(report) {
  const tones = new Map();
  for (const { subject, severity, reason } of flattened(report.causes)) {
    const name = reason.startsWith("Dataset") ? subject.split("/")[0] : subject;
    tones.set(name, worst([severity, tones.get(name)]));
  }
  const otherwise = (subdomain) => (isUnseen(subdomain) ? "unknown" : subdomain.ready ? "well" : "progress");
  return (subdomain) => tones.get(subdomain.name) ?? otherwise(subdomain);
}
