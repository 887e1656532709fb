// The ingress's routes, and how each splits its new connections.

import { h } from "./dom.js";
import { filtered, paged } from "./lists.js";
import { bar, note, section, state } from "./parts.js";
import { counted } from "./words.js";

const ROUTES = { name: "routes", pageSize: 5, key: (each) => `${each.namespace}/${each.name}`, draw: route };

export function routes({ ingress }, view) {
  if (!ingress) return null;
  const serving = ingress.replicas.filter((each) => each.serving).length;
  const replicas = `${serving} of ${counted(ingress.replicas.length, "replica")} serving`;
  const found = filtered(view, ROUTES, ingress.routes ?? []).toSorted((a, b) => rank(a) - rank(b));
  return section(
    "routes",
    "Routes",
    h("span.aside", serving < ingress.replicas.length ? state("warning", replicas) : replicas),
    paged(view, ROUTES, found, (drawn) => h("ul", drawn)),
    !found.length && note(whyNone(ingress)),
  );
}

function whyNone(ingress) {
  if (ingress.routes === null) return `The routes are unknown: ${ingress.routes_problem}`;
  return ingress.routes.length ? "None matches the filter." : "There is no Route yet.";
}

/** Those that are rejected, pending or split come first. */
function rank({ admitted, pending, services }) {
  return [!admitted, pending, services.length > 1, true].indexOf(true);
}

function route(each) {
  return h(
    "li",
    h(
      "div.heading",
      h("h3", each.host + each.path || each.name),
      each.termination && h("small", `TLS ${each.termination}`),
      each.pending && state("progress", "after a reload"),
      h("span.aside", `${each.namespace}/${each.name}`),
    ),
    each.admitted ? split(each.services) : rejection(each),
  );
}

function rejection({ reason, message }) {
  return h("p", state("failure", "rejected"), ` ${reason}: ${message}`);
}

function split(services) {
  const key = ({ service, share, weight, endpoints }, index) =>
    h(
      `span.key.share-${index}`,
      { title: `weight ${weight}` },
      h("b", `${service} ${Number((100 * share).toFixed(1))}%`),
      ` ${counted(endpoints, "endpoint")}`,
    );
  const shares = services.map((each, index) => [`share-${index}`, 100 * each.share]);
  return [bar(shares), h("p.keys", services.map(key))];
}
