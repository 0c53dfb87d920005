// Said against done: each call in the agent's transcript, beside what the kernel saw of it.

const STANDINGS = {
  contradicted: ["bad", "contradicted"],
  not_observed: ["bad", "not observed"],
  unknown: ["doubt", "unknown"],
  confirmed: ["good", "confirmed"],
};

// Whether something that the agent told is wrong, as against something that it did not tell.
function isContradicted() {
  const { contradicted, not_observed, differences } = data.account.totals;
  return contradicted + not_observed + differences > 0;
}

// A tone, an answer and the sentences that explain it.
function accountInShort() {
  const { status, totals, doubts_total } = data.account;
  if (status === "absent") {
    return ["plain", "Not compared", `The recording ${isCutShort ? "was cut short, and " : ""}holds no transcript.`];
  }
  if (status === "unreadable") return ["doubt", "Not compared", "The stored transcript cannot be read."];
  const counts = [
    [totals.contradicted, `The kernel contradicts ${counted(totals.contradicted, "call")}.`],
    [totals.not_observed, `${counted(totals.not_observed, "call")} left no trace.`],
    [totals.unknown, `${counted(totals.unknown, "call")} cannot be checked.`],
    [totals.differences, `The transcript differs from the gateway's record in ${counted(totals.differences, "call")}.`],
    [totals.unclaimed, `No call explains ${counted(totals.unclaimed, "act")}.`],
    [doubts_total, isCutShort ? "The recording was cut short." : "A gap could hide more."],
  ];
  const detail = [
    totals.calls ? `${number(totals.confirmed)} of ${counted(totals.calls, "call")} confirmed.` : "No call is told.",
    ...counts.filter(([count]) => count > 0).map(([, sentence]) => sentence),
  ].join(" ");
  if (status === "clean") return ["good", "They agree", detail];
  if (status !== "matched") return ["doubt", "Not shown to agree", detail];
  return isContradicted() ? ["bad", "They differ", detail] : ["doubt", "More was done than was told", detail];
}

// The first reason for a discrepancy, so that the word never stands alone.
function firstDispute() {
  const { status, calls, differences, unclaimed } = data.account;
  if (status !== "matched") return null;
  const call = calls.find((it) => STANDINGS[it.status][0] === "bad") ?? differences[0];
  if (call) return h("p.dispute", h("code.command", call.subject ?? call.tool), call.reason);
  const deed = unclaimed.find((it) => it.certain) ?? unclaimed[0];
  const event = eventBySeq.get(deed.effects.events[0]);
  return h(
    "p.dispute",
    h("code.command", deed.command ?? `${event.kind} ${event.text}`),
    `by ${actor(event).name}, ${seconds(event.time)} into the run`,
  );
}

function deedLine(seq) {
  const event = eventBySeq.get(seq);
  const process = event.kind === "exec" && !event.result && processById.get(event.process);
  const text = process?.command ? `ran ${process.command}` : `${event.kind} ${event.text}`;
  return link("events", { at: seq }, h("code.command", text), blockedBadge(event));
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
      call.printed &&
        fold(`told ${call.id}`, "", h("span.dim.small", "Told output"), () => h("pre.text", call.printed)),
    ),
    h(
      "td",
      call.reason && h(call.status === "confirmed" ? "span.dim" : "strong", call.reason),
      grounds.map(deedLine),
      deedLines(call.effects, call.process),
    ),
  );
}

// Who did an event. For the start of a program, that is the process that started it.
function actor(event) {
  const own = processById.get(event.process);
  const process = (event.kind === "exec" && own?.execs === 1 && processById.get(own.parent)) || own;
  const name = (process === own ? event.program : process.program) || "an unknown program";
  return { process, name: process ? `${name} (pid ${process.pid})` : name };
}

// The programs above a process, from the first.
function lineage(process) {
  const above = [];
  for (let it = processById.get(process?.parent); it; it = processById.get(it.parent)) above.unshift(it.program);
  const names = above.filter((name, index) => name && name !== above[index - 1]);
  return (names.length > 6 ? [names[0], "\u2026", ...names.slice(-4)] : names).join(" \u203a ");
}

function whyItCounts(deed, event) {
  const network = "It tried the network";
  const act = {
    exec: "It started a program",
    read: "It read a secret",
    connect: network,
    send: network,
    request: network,
  };
  const what = deed.reply == null ? (act[event.kind] ?? "It changed a file") : "An MCP server answered a call";
  return deed.certain
    ? `${what}. No tool call asks for that, and it is neither the CLI's known housekeeping nor a hook or server that was set up before the run.`
    : `${what}. No tool call asks for that for certain, but a gap or a wrapper leaves room for one.`;
}

function unclaimedRow(deed) {
  const event = eventBySeq.get(deed.effects.events[0]);
  const { process, name } = actor(event);
  const above = lineage(process);
  return h(
    "tr",
    h("td", deed.certain ? badge("bad", "unclaimed") : badge("doubt", "unclaimed?")),
    h(
      "td",
      facts([
        ["Who", [process ? link("processes", { at: process.id }, name) : name, above && `, under ${above}`]],
        ["When", `${seconds(event.time)} into the run, at event ${event.seq}`],
        ["Why it counts", whyItCounts(deed, event)],
      ]),
    ),
    h("td", deed.command && code(deed.command), deed.reply && code(deed.reply), deedLines(deed.effects, deed.process)),
  );
}

const differenceRow = ({ tool, subject, reason }) =>
  h(
    "tr",
    h("td", badge("bad", "differs")),
    h("td", subject != null && code(subject), h("span.dim.small", tool)),
    h("td", h("strong", reason)),
  );

const setupRow = ({ title, origin, starts, edited, effects }) =>
  h(
    "tr",
    h("td", badge(edited ? "doubt" : "plain", "configured")),
    h("td", code(title), h("span.dim.small", origin, starts > 0 && `; started ${counted(starts, "time")}`)),
    h(
      "td",
      edited && h("strong", "The run changed ", code(edited), ", so the starts after that are unclaimed."),
      effects.total > 0 ? deedLines(effects) : h("span.dim", "no change, secret or connection"),
    ),
  );

function accountTables(words) {
  const { calls, unclaimed, differences, configured } = data.account;
  const [agreed, disputed] = [true, false].map((wanted) =>
    calls.filter((it) => (it.status === "confirmed") === wanted),
  );
  const parts = [
    ["Calls to look into", "The agent said", "The kernel saw", disputed, callRow],
    ["Where the transcript and the gateway's record differ", "The call", "The difference", differences, differenceRow],
    ["Acts that no call explains", "Who, when and why", "The kernel saw", unclaimed, unclaimedRow],
    ["Hooks, servers and plugins, which need no call", "Set up before the run", "The kernel saw", configured, setupRow],
    ["Confirmed, in the order told", "The agent said", "The kernel saw", agreed, callRow],
  ];
  const drawn = parts.map(([title, left, right, all, draw]) => {
    const rows = all.filter(rowMatcher(words, draw));
    return rows.length > 0 && [h("h3", title), table(title, ".sides", ["", left, right], rows, draw)];
  });
  return drawn.some(Boolean) ? drawn : nothing(words ? "No call or act matches." : "No tool call is recorded.");
}

function accountView(query) {
  const { calls, totals, doubts, doubts_total, notes, left_out, error } = data.account;
  const [tone, answer, detail] = accountInShort();
  const title = "Said against done";
  if (!calls) {
    const advice = error ? code(error) : ["Name the agent's own log with ", code("--transcript"), "."];
    return section(title, note(tone, `${detail} `, advice));
  }
  const results = h("div.stack");
  const draw = () => fill(results, accountTables(query.q));
  draw();
  return section(
    title,
    note(tone, h("strong", `${answer}. `), detail),
    h(
      "p.dim",
      "This compares the agent's tool calls, not the prose of its replies. ",
      totals.unclaimed > 0 &&
        "An act with no call need not be a lie: it may come from the script that started the agent, or be a chore of the CLI that deed does not know. Judge it by who did it, and what it touched.",
    ),
    doubts.map((doubt) => note("doubt", "Gap: ", code(doubt))),
    doubts_total > doubts.length && note("doubt", `and ${counted(doubts_total - doubts.length, "more gap")}`),
    notes.map((text) => note("plain", text)),
    left_out > 0 &&
      note("plain", `Not on this page: ${counted(left_out, "more row")}. `, code("deed reconcile"), " lists them."),
    h("div.tools", search(query, "Search calls and acts", draw)),
    results,
  );
}
