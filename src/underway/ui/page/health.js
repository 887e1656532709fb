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

export function unlessOldNews(tone, report) {
  return isOldNews(report) ? "unknown" : tone;
}

export function engineTone(engine, report) {
  return unlessOldNews(ENGINE_TONES[engine.state] ?? "progress", report);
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
  const ready = unlessOldNews("well", report);
  return (subdomain) => tones.get(subdomain.name) ?? (subdomain.ready ? ready : "progress");
}
