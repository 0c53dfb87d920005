// The timeline: every listed event in order, with a search and filters.

const GROUPS = {
  programs: "Programs",
  changes: "Changes",
  reads: "Reads",
  network: "Network",
  other: "Signals and privileges",
  gaps: "Gaps",
  output: "Output",
  routine: "Opens, forks and exits",
  missing: "Files not found",
  libraries: "Library loading",
  wrapping: "Wrappers and scratch files",
  housekeeping: "Housekeeping",
};
const FOLDED = ["output", "routine", "missing", "libraries", "wrapping", "housekeeping"];
const BARS = 120;

function loadEvents() {
  const all = new Map();
  for (const [seq, time, process, pid, program, kind, group, text, result, by] of data.events?.rows ?? []) {
    all.set(seq, { seq, time, process, pid, program, kind, group, text, result, by, rules: [] });
  }
  data.rules.forEach((rule, index) => {
    for (const seq of new Set([...rule.events, ...rule.citations.map((it) => it.seq)])) {
      all.get(seq).rules.push(index);
      processById.get(all.get(seq).process)?.rules.add(index);
    }
  });
  return all;
}

const eventBySeq = loadEvents();
const events = [...eventBySeq.values()];
const eventsByGroup = Map.groupBy(events, (event) => event.group);
const groupTotal = (group) => (eventsByGroup.get(group)?.length ?? 0) + (data.events.left_out[group] ?? 0);

// Events in a row that read the same are one line, unless a finding or a link singles one out.
function runsOf(shown, target) {
  const runs = [];
  for (const event of shown) {
    const last = runs.at(-1)?.event;
    const alike = last && ["process", "kind", "text", "group"].every((field) => last[field] === event[field]);
    if (alike && ![last, event].some((it) => it === target || it.rules.length)) runs.at(-1).repeats += 1;
    else runs.push({ event, repeats: 0 });
  }
  return runs;
}

// The command line that did an event, and the tool call that it ran under.
function doneBy(event) {
  let process = processById.get(event.process);
  while (process && process.command == null) process = processById.get(process.parent);
  const isCall = process && [process.command, `\`${process.command}\``].includes(event.by);
  return [event.by ?? event.program, isCall ? null : process?.command];
}

function doerLine(event) {
  const [by, call] = doneBy(event);
  return by && h("div.dim.small", "by ", code(by), call && [", in the tool call ", code(call)]);
}

const namesDoer = (event) =>
  event.by != null && event.kind !== "exec" && (event.rules.length > 0 || event.result === "blocked");
const clock = (event) => (event.time / 1e6).toFixed(3);

// All the words of an event's row.
const eventWords = (event) => [
  `event #${event.seq} ${clock(event)} ${event.program} ${event.pid} ${event.kind} ${event.text}`,
  event.rules.map((index) => data.rules[index].id),
  event.result === "blocked" && "blocked",
  event.group === "housekeeping" && "housekeeping",
  namesDoer(event) && ["by in the tool call", doneBy(event)],
];

function eventRow({ event, repeats }, target) {
  const classes = [
    target && "target",
    event.result === "failed" && "failed",
    event.rules.length && "cited",
    FOLDED.includes(event.group) && "folded",
  ];
  const who = event.process > 0 && [h("span.program", event.program), h("span.count", event.pid)];
  return h(
    ["tr", ...classes.filter(Boolean)].join("."),
    h("td.number.dim", event.seq),
    h("td.number.dim", clock(event)),
    h("td", processById.has(event.process) ? link("processes", { at: event.process }, who) : who),
    h("td", event.kind),
    h(
      "td",
      code(event.text),
      repeats > 0 && h("span.dim.small", ` and ${number(repeats)} like it`),
      blockedBadge(event),
      event.rules.map(ruleBadge),
      event.group === "housekeeping" && badge("plain", "housekeeping"),
      namesDoer(event) && doerLine(event),
    ),
  );
}

// How the events in view are spread over the run. A bar leads to the first of its own.
function strip(shown, groups, jump) {
  // From here on, a stretch with no bars may not have been idle.
  const fullFrom = Math.min(...groups.map((group) => data.events.full_from[group] ?? Infinity));
  const bars = Map.groupBy(shown, (event) =>
    Math.min(BARS - 1, Math.floor((BARS * event.time) / Math.max(1, data.end_us))),
  );
  const most = Math.max(...[...bars.values()].map((it) => it.length));
  const bar = (_, index) => {
    const inside = bars.get(index);
    const slot = ((index + 1) * data.end_us) / BARS >= fullFrom ? "div.partial" : "div";
    if (!inside) return h(slot);
    const cited = inside.find((it) => it.rules.length);
    const height = `${12 + 88 * Math.sqrt(inside.length / most)}%`;
    const title = `${counted(inside.length, "event")} from ${seconds(inside[0].time)}`;
    return h(
      slot,
      { title, click: () => jump(cited ?? inside[0]) },
      h(cited ? "span.cited" : "span", { style: { height } }),
    );
  };
  const legend = [
    `${counted(shown.length, "event")} in view`,
    shown.some((it) => it.rules.length) && "; red where a finding cites one",
    fullFrom < Infinity && "; hatched where some are left out",
  ];
  return h(
    "div.card.strip",
    h("div.bars", { "aria-hidden": "true" }, Array.from({ length: BARS }, bar)),
    h("div.axis", h("span", "0 s"), h("span", legend), h("span", seconds(data.end_us))),
  );
}

// The events that a link asked for, and the words for that.
function scope(query) {
  const [rule, process] = [data.rules.findIndex((it) => it.id === query.rule), processById.get(Number(query.process))];
  if (rule >= 0)
    return [events.filter((it) => it.rules.includes(rule)), ["Only the events that ", code(query.rule), " cites."]];
  if (query.blocked)
    return [events.filter((it) => it.result === "blocked"), "Only the attempts that the sandbox blocked."];
  if (!process) return [events, null];
  const family = new Set();
  descend([process], (it) => family.add(it.id));
  return [
    events.filter((it) => family.has(it.process)),
    [`Only pid ${process.pid}, `, code(processTitle(process).slice(0, 100)), ", and all that it started."],
  ];
}

function eventsView(query) {
  const [candidates, narrowed] = scope(query);
  const groups = Object.keys(GROUPS).filter(groupTotal);
  const usual = groups.filter((group) => !FOLDED.includes(group));
  const on = new Set(query.show === "all" ? groups : (query.show?.split(",") ?? (query.rule ? groups : usual)));
  const results = h("div.stack");
  let target = query.at ? eventBySeq.get(Number(query.at)) : undefined;
  const turn = (group, wanted) => {
    on[wanted ? "add" : "delete"](group);
    remember(query, "show", [...on].join(",") || "none");
    refilter();
  };
  const chips = new Map(
    groups.map((group) => [group, toggle(GROUPS[group], "", on.has(group), (wanted) => turn(group, wanted))]),
  );
  const jump = (event) => {
    remember(query, "at", String(event.seq));
    target = event;
    draw();
    results.querySelector(".target").scrollIntoView({ block: "center" });
  };
  const refilter = () => {
    target = undefined;
    remember(query, "at", "");
    draw();
  };
  const draw = () => {
    const matches = matcher(query.q);
    // An event that is asked for by its number is shown, whatever its group.
    const numbered = eventBySeq.get(Number(query.q?.match(/^\s*(?:event\s*|#)?(\d+)\s*$/i)?.[1]));
    const marked = target ?? numbered;
    const found = candidates.filter(
      (it) => it === numbered || ((!query.failed || it.result) && (!query.q || matches(eventWords(it)))),
    );
    const counts = Map.groupBy(found, (it) => it.group);
    for (const [group, chip] of chips) {
      fill(chip.lastChild, number(counts.get(group)?.length ?? 0), data.events.left_out[group] > 0 && "+");
    }
    const shown = found.filter((it) => on.has(it.group) || it === marked);
    const hidden = found.length - shown.length;
    const runs = runsOf(shown, marked);
    const row = (run) => eventRow(run, run.event === marked);
    fill(
      results,
      hidden > 0 &&
        h(
          "p.dim.small",
          `Folded away in the groups that are off: ${counted(hidden, query.q ? "matching event" : "event")}. `,
          h("span.screen", link("events", { ...query, show: "all" }, "Show them")),
        ),
      shown.length
        ? [
            strip(shown, [...on], jump),
            table("events", ".events", [">Event", ">Seconds", "Process", "Kind", "What"], runs, row, {
              from: runs.findIndex((it) => it.event === marked),
            }),
          ]
        : nothing("No event in view matches."),
    );
  };
  draw();
  const leftOut = sum(Object.values(data.events.left_out));
  const failed = toggle("Only failed", "", Boolean(query.failed), (wanted) => {
    remember(query, "failed", wanted ? "1" : "");
    refilter();
  });
  return section(
    "Timeline",
    gapWarning("events"),
    leftOut > 0 &&
      note(
        "plain",
        `${number(leftOut)} of ${counted(data.events.total, "event")} are not on this page, nor searched: the later ones among ${byGroup(Object.entries(data.events.left_out).filter(([, count]) => count))}. `,
        code("deed show"),
        " lists them all.",
      ),
    narrowed && note("plain", narrowed, " ", h("span.screen", link("events", {}, "Show all"))),
    h("div.tools", search(query, "Search paths, commands, hosts, event numbers and rules", refilter), failed),
    h(
      "div.tools",
      usual.map((group) => chips.get(group)),
    ),
    h(
      "div.tools",
      FOLDED.map((group) => chips.get(group)),
    ),
    results,
  );
}
