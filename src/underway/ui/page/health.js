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

export function engineTone(engine) {
  return ENGINE_TONES[engine.state] ?? "progress";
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
  for (const { subject, severity } of flattened(report.causes)) {
    tones.set(subject, worst([severity, tones.get(subject)]));
  }
  return (subdomain) => tones.get(subdomain.name) ?? (subdomain.ready ? "well" : "progress");
}
