// The verdict, and the root causes with what follows from each.

import { h } from "./dom.js";
import { condition, flattened, isOldNews } from "./health.js";
import { glyph, note, paged, worst } from "./parts.js";
import { between, number } from "./words.js";

const VERDICTS = {
  failure: "Something has failed",
  warning: "Something needs a look",
  unknown: "Not all can be seen",
  held: "A change is on hold",
  progress: "A change is under way",
  well: "All is well",
};

/** A warning that follows from planned work, as that an active runs alone, is part of that work. */
export function verdict(report) {
  const failures = flattened(report.causes).filter((cause) => cause.severity === "failure");
  const tones = [...report.causes, ...failures].map((cause) => cause.severity);
  const tone = worst([...tones, report.unread.length ? "unknown" : "well"]);
  return { tone, words: VERDICTS[tone] };
}

export function summary(report, view) {
  const { tone, words } = verdict(report);
  return h(
    `section.${tone}`,
    { id: "summary", "aria-label": "Summary" },
    h("div.verdict", h("h2", { "aria-live": "polite" }, glyph(tone), words), h("dl", figures(report))),
    causes(report.causes, "causes", report, view),
    report.unread.map(({ part, problem }) => note(`Not read: ${part} (${problem})`)),
    report.member && note("This is a member cluster. Give the hub's --context to see the sub-domains."),
  );
}

function figures(report) {
  const { subdomains, routers_ready: routers } = report;
  const known = subdomains.length > 0 && !isOldNews(report);
  const share = (type) => {
    const count = subdomains.filter((each) => condition(each, type)?.status === "True").length;
    return [number(count), h("small", ` of ${number(subdomains.length)}`)];
  };
  const figure = (name, value) => h("div", h("dt", name), h("dd", value));
  return [
    known && [figure("taking writes", share("Available")), figure("with a partner", share("Protected"))],
    routers !== null && figure(routers === 1 ? "router ready" : "routers ready", routers),
  ];
}

function causes(found, name, report, view, above) {
  if (!found.length) return null;
  const subject = (each) => each.subject !== above?.subject && h("b", each.subject);
  const item = (each) =>
    h(
      "li",
      h(
        `p.cause.${each.severity}`,
        glyph(each.severity),
        h("span.unseen", `${each.severity}: `),
        subject(each),
        ` ${each.message}`,
        each.since && h("span.since", ` for ${between(each.since, report.at)}`),
      ),
      !above && h("p.next", "Next: ", h("code", each.next)),
      causes(each.consequences, `${name} ${each.subject}`, report, view, each),
    );
  return paged(view, name, found, 5, (shown) => h("ul.causes", shown.map(item)));
}
