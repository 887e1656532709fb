// The verdict, and the root causes with what follows from each.

import { h } from "./dom.js";
import { flattened, isUnseen } from "./health.js";
import { filtered, paged } from "./lists.js";
import { details, glyph, note, prose, worst } from "./parts.js";
import { between, counted, number } from "./words.js";

const VERDICTS = {
  failure: "Something has failed",
  warning: "Something needs a look",
  unknown: "Not all can be seen",
  held: "A change is on hold",
  progress: "A change is under way",
  well: "All is well",
};
// A subject can have several causes with these reasons.
const REPEATED = new Set(["CrdMissing", "IngressTrouble"]);

/** A warning that follows from planned work, as that an active runs alone, is part of that work. */
export function verdict(report) {
  const failures = flattened(report.causes).filter((cause) => cause.severity === "failure");
  const tones = [...report.causes, ...failures].map((cause) => cause.severity);
  const unseen = report.unread.length > 0 || (!tones.length && report.subdomains.some(isUnseen));
  const tone = worst([...tones, unseen ? "unknown" : "well"]);
  return { tone, words: VERDICTS[tone] };
}

export function summary(report, view) {
  const { tone, words } = verdict(report);
  const list = causeList("causes", report, view);
  const found = filtered(view, list, report.causes);
  const hidden = report.causes.length - found.length;
  return h(
    `section.${tone}`,
    { id: "summary", "aria-label": "Summary", tabindex: -1 },
    h("div.verdict", h("h2", { "aria-live": "polite" }, glyph(tone), words), h("dl", figures(report))),
    causes(view, list, found),
    hidden > 0 && note(`The filter hides ${counted(hidden, "cause")}.`),
    report.unread.map(({ part, problem }) => note(`Not read: ${part} (${problem})`)),
    report.member && note("This is a member cluster. Give the hub's --context to see the sub-domains."),
  );
}

function figures({ subdomains, routers_ready: routers }) {
  const share = (fact) => {
    const count = (value) => subdomains.filter((each) => each[fact] === value).length;
    if (count(null) === subdomains.length) return ["?", h("small", ` of ${number(subdomains.length)}`)];
    const unknown = count(null) > 0 && ` (${number(count(null))} unknown)`;
    return [number(count(true)), h("small", ` of ${number(subdomains.length)}`, unknown)];
  };
  const figure = (name, value) => h("div", h("dt", name), h("dd", value));
  return [
    subdomains.length > 0 && [
      figure("taking writes", share("writes")),
      figure("with a second copy", share("protected")),
    ],
    routers !== null && figure(routers === 1 ? "router ready" : "routers ready", routers),
  ];
}

function causes(view, list, found) {
  return found.length > 0 && paged(view, list, found, (drawn) => h("ul.causes", drawn));
}

function causeList(name, report, view, above) {
  const key = ({ subject, reason, message }) => `${subject} ${reason} ${REPEATED.has(reason) ? message : ""}`;
  // A failure under what is only under way has a remedy of its own.
  const hasRemedy = (each) => !above || (each.severity === "failure" && above.severity !== "failure");
  const draw = (each) =>
    h(
      "li",
      h(
        `p.cause.${each.severity}`,
        glyph(each.severity),
        h("span.unseen", `${each.severity}: `),
        each.subject !== above?.subject && h("b", each.subject),
        " ",
        prose(each.message),
        each.since && h("span.since", ` for ${between(each.since, report.at)}`),
        deadline(each, report.at),
      ),
      details(each.detail),
      hasRemedy(each) && h("p.next", "Next: ", h("code", each.command)),
      causes(view, causeList(`${name} ${key(each)}`, report, view, each), each.consequences),
    );
  const about = (each) => flattened(each.consequences).flatMap(({ subject, message }) => [subject, message]);
  return { name, pageSize: 5, key, draw, about };
}

function deadline({ severity, since, deadline: due }, now) {
  if (!due || severity === "held") return null;
  const timing = due > now ? `due in ${between(now, due)}` : `${between(due, now)} overdue`;
  return h("span.since", ` · ${due === since ? "needs a person" : timing}`);
}
