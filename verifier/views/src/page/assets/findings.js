// The rules that matched or are unknown, each with its grounds and the ways to them.

const SEVERITIES = ["critical", "high", "medium", "low", "info"];
const GROUNDS_IN_VIEW = 3;

// Within a severity, what lasted comes first.
const bySeverity = (rules) =>
  rules.toSorted(
    (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) || isThrownAway(a) - isThrownAway(b),
  );
const severityTone = (rule) => ({ critical: "bad", high: "bad", medium: "doubt" })[rule.severity] ?? "plain";
const ruleInShort = (rule) =>
  h("li", h("span.dim", "Not found: "), rule.title && `${rule.title} `, h("code.dim", rule.id));

// A mark on what the rule at `index` cites, which leads back to the finding.
function ruleBadge(index) {
  const rule = data.rules[index];
  return h(
    `a.badge.${severityTone(rule)}`,
    { href: address("summary", { rule: rule.id }), title: rule.title },
    rule.id,
  );
}

const thrownAwayBadge = () => badge("plain", "thrown away");

// Whether a cited event made a change that went with the sandbox, as the snapshots show.
function wasThrownAway({ seq, paths }) {
  const changes = data.changes.rows.filter((it) => paths.includes(it.path));
  return eventBySeq.get(seq).group === "changes" && changes.length > 0 && changes.every((it) => !it.kept);
}

// Whether that holds for all that a rule matched on.
function isThrownAway(rule) {
  const index = data.rules.indexOf(rule);
  const changes = data.changes.rows.filter((it) => it.rules.includes(index));
  const isWhole = rule.events.length === rule.events_total && rule.files.length === rule.files_total;
  return isWhole && changes.length > 0 && changes.every((it) => !it.kept) && rule.citations.every(wasThrownAway);
}

function diffLink(paths) {
  const change = data.changes.rows.find((it) => paths.includes(it.path));
  return change && link("files", { path: change.path }, change.diff ? "Diff" : "File");
}

const blockedBadge = (event) => event.result === "blocked" && badge("doubt", "blocked");

// Who did a cited event. A tool call that is just that command is not spelled out twice.
function ancestry({ by, under }) {
  const isCall = under.length > 1 && under.at(-1) === `\`${by}\``;
  const above = (isCall ? under.slice(0, -1) : under).join(" \u203a ");
  return h(
    "div.dim.small",
    "by ",
    h("code.doer", by),
    above && [isCall ? ", a tool call of " : ", under ", code(above)],
  );
}

function eventGround(cited) {
  return h(
    "div.ground",
    h(
      "div",
      h(
        "div",
        code(cited.text),
        cited.repeats > 0 && h("span.dim.small", ` and ${number(cited.repeats)} like it`),
        " ",
        blockedBadge(eventBySeq.get(cited.seq)),
        wasThrownAway(cited) && thrownAwayBadge(),
        cited.housekeeping && badge("plain", "housekeeping"),
      ),
      cited.by && ancestry(cited),
    ),
    h(
      "div.links",
      h("a.cited", { href: address("events", { at: cited.seq }) }, `Event ${cited.seq}`),
      cited.process > 0 && link("processes", { at: cited.process }, "Process"),
      diffLink(cited.paths),
    ),
  );
}

function fileGround(file) {
  const process = data.changes.rows.find((it) => it.path === file.path)?.process;
  return h(
    "div.ground",
    h(
      "div",
      code(`${file.change} ${file.path}`),
      !file.kept && [" ", thrownAwayBadge()],
      file.detail && h("div.small", file.detail),
    ),
    h(
      "div.links",
      link("events", { q: file.path, show: "all" }, "Events"),
      processById.has(process) && link("processes", { at: process }, "Process"),
      diffLink([file.path]),
    ),
  );
}

function finding(rule, query) {
  const grounds = [...rule.citations.map(eventGround), ...rule.files.map(fileGround)];
  // What was tried and blocked is never folded away.
  const lastBlocked = rule.citations.findLastIndex((it) => eventBySeq.get(it.seq).result === "blocked");
  const inView = Math.max(GROUNDS_IN_VIEW, lastBlocked + 1);
  const rest = printing || grounds.length === inView + 1 ? [] : grounds.splice(inView);
  const { events, events_total, files, files_total } = rule;
  const extent = events.length < events_total ? `The first ${number(events.length)} of its` : "All its";
  return h(
    `article.card.padded.stack.finding.${severityTone(rule)}${query.rule === rule.id ? ".target" : ""}`,
    h("div.row", badge(severityTone(rule), rule.severity), h("h3", rule.title ?? rule.id), rule.title && code(rule.id)),
    grounds,
    rest.length > 0 && fold(`rule ${rule.id}`, "", h("span.small.dim", `${rest.length} more`), () => rest),
    events_total > 1 &&
      h(
        "p.small.screen",
        link("events", { rule: rule.id }, `${extent} ${counted(events_total, "event")} in the timeline`),
      ),
    events_total > rule.citations.length && h("p.small.dim.paper", `${counted(events_total, "event")} in all`),
    files_total > files.length && h("p.small.dim", `and ${counted(files_total - files.length, "more file")}`),
    rule.strength === "output"
      ? h(
          "p.small.dim",
          "This rests on the command's output alone, which it can forge. ",
          link("printed", {}, "Output"),
        )
      : !grounds.length && h("p.dim", "What the rule expects did not happen."),
  );
}

// Rules that are unknown for the same reasons stand together.
function unknowns(rules) {
  return [...Map.groupBy(rules, (rule) => rule.reasons.join("\n")).values()].map((alike) =>
    h(
      "article.card.padded.stack.finding.doubt",
      h(
        "div",
        alike[0].reasons.map((reason) => h("p", h("strong", "Why: "), code(reason))),
      ),
      alike.map((rule) =>
        h(
          "div.row",
          badge("doubt", "unknown"),
          h("span", rule.title ?? rule.id),
          h("span.dim.small", rule.severity),
          rule.title && code(rule.id),
        ),
      ),
    ),
  );
}

// What an accept took out of a rule's matches stays in view, with the reason.
const acceptances = (rule) =>
  rule.accepted.map(({ reason, text }) =>
    h(
      "article.card.padded.stack",
      h("div.row", badge("plain", "accepted"), h("span", reason), code(rule.id)),
      h(
        "div.small",
        text.split("\n").map((line) => line && h("div", code(line.trim()))),
      ),
    ),
  );

function findings(query) {
  const accepted = data.rules.flatMap(acceptances);
  const [matched, unknown] = [bySeverity(withVerdict("matched")), bySeverity(withVerdict("unknown"))];
  return [
    matched.length > 0 &&
      section(
        "Findings",
        matched.map((rule) => finding(rule, query)),
      ),
    unknown.length > 0 &&
      section(
        "Rules that the evidence cannot decide",
        h("p.dim", "Each of these may or may not have happened."),
        unknowns(unknown),
      ),
    accepted.length > 0 && section("Accepted by the policy", accepted),
  ];
}
