// Said against done: each call in the agent's transcript, beside what the kernel saw of it.

const STANDINGS = {
  contradicted: ["bad", "contradicted"],
  not_observed: ["bad", "not observed"],
  unknown: ["doubt", "unknown"],
  confirmed: ["good", "confirmed"],
};

// A tone, an answer and a sentence.
function accountInShort() {
  const { status, summary } = data.account;
  if (status === "absent") return ["plain", "Not compared", "The recording holds no transcript."];
  if (status === "unreadable") return ["doubt", "Not compared", "The stored transcript cannot be read."];
  const [tone, answer] = { clean: ["good", "They agree"], matched: ["bad", "They differ"] }[status] ?? [
    "doubt",
    "Not shown to agree",
  ];
  return [tone, answer, summary.replace(/^\w+: |; \d+ events? of housekeeping/g, "").trim()];
}

function deedLine(seq) {
  const event = eventBySeq.get(seq);
  const process = event.kind === "exec" && !event.failed && processById.get(event.process);
  const text = process?.command ? `ran ${process.command}` : `${event.kind} ${event.text}`;
  return link("events", { at: seq }, h("code.command", text));
}

function deedLines({ events, total }, process) {
  return [
    events.map(deedLine),
    total > events.length && h("span.dim.small", `and ${number(total - events.length)} more`),
    processById.has(process) && h("span.small.screen", link("processes", { at: process }, "Process")),
  ];
}

function callRow(call) {
  const [tone, word] = STANDINGS[call.status];
  const grounds = call.events.filter((seq) => !call.effects.events.includes(seq));
  return h(
    "tr",
    h("td", badge(tone, word)),
    h(
      "td",
      call.subject != null && code(call.subject),
      h("span.dim.small", { title: call.id }, `${call.tool} \u00b7 ${call.result}`),
      call.printed && fold(".screen", h("span.dim.small", "Told output"), () => h("pre.text", call.printed)),
    ),
    h(
      "td",
      call.reason && h(call.status === "confirmed" ? "span.dim" : "strong", call.reason),
      grounds.map(deedLine),
      deedLines(call.effects, call.process),
    ),
  );
}

function unclaimedRow(deed) {
  return h(
    "tr",
    h("td", deed.certain ? badge("bad", "unclaimed") : badge("doubt", "unclaimed?")),
    h(
      "td.dim",
      deed.certain ? "No call tells of this." : "No call tells of this for certain; a gap leaves room for one.",
    ),
    h("td", deed.command && code(deed.command), deedLines(deed.effects, deed.process)),
  );
}

function accountView() {
  const { calls, unclaimed, doubts, doubts_total, notes, left_out, error } = data.account;
  const [tone, answer, detail] = accountInShort();
  const title = "Said against done";
  if (!calls)
    return section(
      title,
      note(tone, `${detail} `, error ? code(error) : ["Name the agent's own log with ", code("--transcript"), "."]),
    );
  const [agreed, disputed] = [true, false].map((wanted) =>
    calls.filter((it) => (it.status === "confirmed") === wanted),
  );
  const sides = (rows) =>
    table(".sides", ["", "The agent said", "The kernel saw"], rows, (it) =>
      it.status ? callRow(it) : unclaimedRow(it),
    );
  const open = [...disputed, ...unclaimed];
  return section(
    title,
    note(tone, h("strong", `${answer}. `), detail),
    h("p.dim", "This compares the agent's tool calls, not the prose of its replies."),
    doubts.map((doubt) => note("doubt", "Gap: ", code(doubt))),
    doubts_total > doubts.length && note("doubt", `and ${counted(doubts_total - doubts.length, "more gap")}`),
    notes.map((text) => note("plain", text)),
    left_out > 0 &&
      note("plain", `Not on this page: ${counted(left_out, "more row")}. `, code("deed reconcile"), " lists them."),
    open.length > 0 && [h("h3", "To look into"), sides(open)],
    agreed.length > 0 && [h("h3", "Confirmed, in the order told"), sides(agreed)],
  );
}
