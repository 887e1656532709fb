// How an engine and a sub-domain stand.

import { worst } from "./parts.js";

const ENGINE_TONES = {
  Serving: "well",
  InSync: "well",
  Running: "well",
  Down: "failure",
  Disabled: "failure",
  Closed: "warning",
  Unknown: "unknown",
};

/** Only the masters keep the resources current. */
export function isOldNews(report) {
  return report.masters === "silent";
}

export function engineTone(engine, report) {
  return isOldNews(report) ? "unknown" : (ENGINE_TONES[engine.state] ?? "progress");
}

export function condition(subdomain, type) {
  return subdomain.conditions.find((each) => each.type === type);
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
  const ready = isOldNews(report) ? "unknown" : "well";
  return (subdomain) => tones.get(subdomain.name) ?? (subdomain.ready ? ready : "progress");
}
