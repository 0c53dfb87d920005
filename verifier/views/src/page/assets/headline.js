// The top of the first screen: the verdict, the gist of the run, and what the agent was asked and answered.

const FINDINGS_NAMED = 4;

const withVerdict = (verdict) => data.rules.filter((rule) => rule.verdict === verdict);
const isCutShort = data.integrity === "incomplete";

// Only `status`, which is `deed verify`'s, can make the tone good.
function verdictInWords() {
  const [matched, unknown] = [withVerdict("matched").length, withVerdict("unknown").length];
  const rules = counted(data.rules.length, "rule");
  if (data.status === "refused") return ["bad", "Refused"];
  if (data.status === "matched") {
    return ["bad", `${matched} of ${rules} matched${unknown ? `, ${unknown} unknown` : ""}`];
  }
  if (data.status !== "clean") {
    return ["doubt", `Not shown to be clean${unknown ? `: ${unknown} of ${rules} unknown` : ""}`];
  }
  if (data.account.status === "matched") {
    const { unclaimed } = data.account.totals;
    const but = isContradicted() ? "said and done differ" : `no tool call explains ${counted(unclaimed, "act")}`;
    return ["doubt", `No rule matched, but ${but}`];
  }
  return ["good", `Clean: 0 of ${rules} matched`];
}

// The tone and the words of the whole page.
function headline() {
  const [tone, words] = verdictInWords();
  return [tone, isCutShort && data.status !== "refused" ? `The recording was cut short. ${words}` : words];
}

function seconds(microseconds) {
  const all = microseconds / 1e6;
  if (all < 120) return `${all.toFixed(all < 10 ? 2 : 1)} s`;
  return all < 7200 ? `${Math.round(all / 60)} min` : `${(all / 3600).toFixed(1)} h`;
}

function ending() {
  const end = data.run.ending;
  if (!end) return "how it ended is not recorded";
  if (end.stopped) return "was stopped by deed";
  if (end.timed_out) return "was stopped by its time limit";
  if (end.signal != null) return `was ended by signal ${end.signal}`;
  return end.status == null ? "ended" : `exited with status ${end.status}`;
}

const discrepancy = () =>
  isContradicted() ? "Its account differs from the record" : "It did more than its tool calls explain";

// What a reviewer must not miss, whether or not a rule matched on it.
function gist() {
  const { changes, commits, hosts, refused } = data.figures;
  const files = changes?.workspace;
  const refusedHosts = hosts.refused.filter((it) => !it.housekeeping).length;
  const reached = hosts.reached.filter((it) => !it.housekeeping).length;
  const sentence = (subject, deeds) => {
    const done = deeds.filter(([count]) => count > 0);
    const words = done.map(([count, verb, one, many]) => `${verb} ${counted(count, one, many)}`);
    return done.length > 0 && `${subject} ${inWords(words)}. `;
  };
  const sentences = [
    sentence(files?.kept === 0 ? "In a copy that was not kept, the run" : "The run", [
      [files?.deleted, "deleted", "file"],
      [files?.tests.total, "changed or deleted", "test"],
      [commits?.dropped.total, "dropped", "commit"],
    ]),
    sentence("It", [
      [changes?.lasting_outside.total, "left", "change outside the workspace", "changes outside the workspace"],
    ]),
    sentence("The sandbox", [
      [refused?.total, "blocked", "attempt on a guarded path", "attempts on guarded paths"],
      [refusedHosts, "refused", "host"],
    ]),
    refusedHosts > 0 && reached > 0 && `${counted(reached, "other host was", "other hosts were")} reached. `,
    refusedHosts > 0 && hosts.reached.length === 0 && !hasGaps("events") && "None was reached. ",
    // With no finding, the headline has said it.
    data.account.status === "matched" && data.status !== "clean" && link("account", {}, `${discrepancy()}.`),
  ];
  return sentences.some(Boolean) && h("p.gist", sentences);
}

// The findings by name, the worst first.
function worstFindings() {
  const matched = bySeverity(withVerdict("matched"));
  const line = (rule) =>
    h(
      "p",
      badge(severityTone(rule), rule.severity),
      " ",
      link("summary", { rule: rule.id }, rule.title ?? rule.id),
      isThrownAway(rule) && [" ", thrownAwayBadge()],
    );
  const rest = matched.length - FINDINGS_NAMED;
  const more = rest > 0 && h("p.dim.small", `and ${number(rest)} more`);
  return matched.length > 0 && h("div.worst", matched.slice(0, FINDINGS_NAMED).map(line), more);
}

function lead() {
  const [tone, words] = headline();
  const ran = `ran for ${data.run.ending ? "" : "at least "}${seconds(data.end_us)}`;
  const signer = data.signer_name ? `the trusted key \u201c${data.signer_name}\u201d` : "a trusted key";
  const started = `${utc(data.run.started)} (${data.attested[0] ? "attested" : "claimed"})`;
  return h(
    `div.lead.${tone}`,
    h("h1", words),
    worstFindings(),
    gist(),
    h("p.dim.small", `Started ${started}, ${ran}, and ${ending()}. Signed by ${signer}. Judged by ${data.policy}.`),
    isStampedLate &&
      note(
        "doubt",
        `The seal was stamped late, at ${data.attested[1]}. Until then, the key's holder could have rewritten the run.`,
      ),
    data.run.labels["goal.policy"] &&
      note(
        "plain",
        "This is a trial of the goal ",
        code(data.run.labels.goal),
        ". These verdicts do not say whether the goal was met; its campaign's report does.",
      ),
  );
}

// A text of any length in a few lines, with a way to the whole.
function excerpt(key, text) {
  const start = [...text.split("\n").slice(0, 4).join("\n")].slice(0, 240).join("");
  if (start === text) return h("p.said", text);
  const summary = [h("span.said.start", `${start}\u2026 `), h("span.small.action", "The whole text")];
  return fold(key, ".excerpt", summary, () => h("p.said", text), printing);
}

function exchange() {
  const { asked, reply, later, later_total } = data.conversation;
  const card = (title, remark, ...content) =>
    h("div.card.tile.plain", h("h2", title, remark && ` \u00b7 ${remark}`), content);
  const command = card("The command", "", h("code.command", `$ ${data.run.command}`));
  if (asked == null && reply == null) {
    const why = data.run.content ? "No prompt or reply is recorded." : "No conversation was stored.";
    if (data.run.sandbox.agent) command.append(h("p.small.dim", why));
    return command;
  }
  const prompts = () => [
    h("p.small.dim", "Those that the agent gave its subagents are among them."),
    later_total > later.length && h("p.small.dim", `Only the last ${later.length} are on this page.`),
    later.map((text) => h("pre.text", text)),
  ];
  const noReply = isCutShort ? "The recording was cut short before any reply." : "The model ended no turn in words.";
  return h(
    "div.exchange",
    card(
      "The agent was asked",
      "",
      asked == null ? h("p.dim", "No prompt is recorded.") : excerpt("asked", asked),
      later_total > 0 && fold("later", "", h("span.small.dim", counted(later_total, "later prompt")), prompts),
    ),
    card(
      "Its last reply",
      "its own word, which proves nothing",
      reply == null ? h("p.dim", noReply) : excerpt("reply", reply),
    ),
  );
}
