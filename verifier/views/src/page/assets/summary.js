// The first screen: is the record genuine, is it complete, and what did the rules find?

const withVerdict = (verdict) => data.rules.filter((rule) => rule.verdict === verdict);

// The words and the tone of the whole page. Only `status`, which is `deed verify`'s, can make it good.
function headline() {
  const [matched, unknown] = [withVerdict("matched").length, withVerdict("unknown").length];
  const rules = counted(data.rules.length, "rule");
  if (data.status === "refused") return ["bad", "Refused"];
  if (data.status === "matched") {
    return ["bad", `${matched} of ${rules} matched${unknown ? `, ${unknown} unknown` : ""}`];
  }
  if (data.status !== "clean") {
    return ["doubt", `Not shown to be clean${unknown ? `: ${unknown} of ${rules} unknown` : ""}`];
  }
  if (data.account.status === "matched") return ["doubt", "No rule matched, but said and done differ"];
  return ["good", `Clean: 0 of ${rules} matched`];
}

function seconds(microseconds) {
  const all = microseconds / 1e6;
  if (all < 120) return `${all.toFixed(all < 10 ? 2 : 1)} s`;
  return all < 7200 ? `${Math.round(all / 60)} min` : `${(all / 3600).toFixed(1)} h`;
}

const utc = (time) => time.replace(/^(.{10})T(.*)Z$/, "$1 $2 UTC");

function ending() {
  const end = data.run.ending;
  if (!end) return "how it ended is not recorded";
  if (end.timed_out) return "was stopped by its time limit";
  if (end.signal != null) return `was ended by signal ${end.signal}`;
  return end.status == null ? "ended" : `exited with status ${end.status}`;
}

function signerTile() {
  if (!data.signer) return tile("bad", "Signer", "Not known", "No signature could be checked.");
  const [tone, answer] = !data.signer.trusted ? ["bad", "Not a trusted key"] : ["good", "Trusted key"];
  const altered = data.integrity === "altered";
  return tile(
    altered ? "plain" : tone,
    "Signer",
    altered ? "Signed only in part" : answer,
    data.signer_name && `${data.signer_name} `,
    code(data.signer.fingerprint),
  );
}

function integrityTile() {
  const [tone, answer, detail] = {
    intact: ["good", "Intact and sealed", "Every byte is as it was signed."],
    incomplete: ["doubt", "Cut short", "It has no final seal. What is here is signed; the rest of the run is missing."],
    altered: ["bad", "Altered", "It is not what was signed."],
  }[data.integrity] ?? ["plain", "Not checked", "An untrusted key vouches for nothing."];
  return tile(tone, "Integrity", answer, detail);
}

function gapsTile() {
  if (data.gaps_total) {
    return tile(
      "doubt",
      "Gaps",
      counted(data.gaps_total, "gap"),
      "Something may have been missed. ",
      link("summary", { at: "gaps" }, "See what"),
    );
  }
  if (data.level !== "kernel") {
    return tile(
      "doubt",
      "Gaps",
      "File names taken on trust",
      "Some come from system calls, which the command could race. ",
      code("--accept-level"),
      " allowed that.",
    );
  }
  return tile(
    "good",
    "Gaps",
    "None",
    "The recorder lost nothing of ",
    link("summary", { at: "limits" }, "what it covers"),
    ".",
  );
}

function accountTile() {
  const [tone, answer, detail] = accountInShort();
  return tile(tone, "Said against done", answer, detail, " ", data.account.calls && link("account", {}, "Compare"));
}

function activity() {
  const changed = (name) => data.changes.rows.filter((it) => it.section === name).length + data.changes.left_out[name];
  const hosts = new Set(
    data.network.rows
      .filter(
        (it) => ["host", "loopback", "unknown"].includes(it.place) && ["connect", "send", "request"].includes(it.kind),
      )
      .map((it) => it.address || "unknown"),
  );
  const item = (view, text, ...rest) => h("li", link(view, {}, text), rest);
  const atLeast = (doubt) => (doubt ? "at least " : "");
  const [kept, lost, chores] = Object.keys(SECTIONS).map(changed);
  const ways = [
    [kept, "kept"],
    [lost, "thrown away with the sandbox"],
    [chores, "as the agent's housekeeping"],
  ].filter(([count]) => count);
  return h(
    "ul",
    data.integrity === "intact"
      ? item(
          "files",
          `Changed ${atLeast(hasGaps("files"))}${counted(kept + lost + chores, "path")}`,
          ways.length > 0 && `: ${ways.map(([count, way]) => `${number(count)} ${way}`).join(", ")}`,
        )
      : item("files", "Which paths it changed is not known", ": the recording ends too soon"),
    item("processes", `Ran ${atLeast(hasGaps("events"))}${counted(data.processes.total, "process", "processes")}`),
    item(
      "network",
      `Contacted or tried ${atLeast(hasGaps("events") || data.network.left_out)}${counted(hosts.size, "address", "addresses")}`,
      hosts.size > 0 && [": ", code([...hosts].slice(0, 5).join(", ")), hosts.size > 5 && " and more"],
    ),
  );
}

const byGroup = (counts) =>
  counts.map(([group, count]) => `${GROUPS[group].toLowerCase()} (${number(count)})`).join("; ");

// All that the evidence holds and the page does not.
function omissions() {
  const events = Object.entries(data.events.left_out).filter(([, count]) => count);
  const all = [
    [sum(events.map(([, count]) => count)), "event", `among ${byGroup(events)}`, "show"],
    [data.processes.left_out, "later process", "", "show", "later processes"],
    [sum(Object.values(data.changes.left_out)), "changed path", "", "diff"],
    [data.changes.rows.filter((it) => it.diff_left_out).length, "diff", "", "diff"],
    [data.network.left_out, "network event", "with further addresses", "show"],
    [data.account.left_out, "row", "of said against done", "reconcile"],
    [data.printed.left_out, "byte", "of output", "replay"],
  ];
  const line = ([count, one, detail, command, many]) =>
    h("li", `${counted(count, one, many)} ${detail}`.trim(), ": see ", code(`deed ${command}`));
  return all.filter(([count]) => count).map(line);
}

function summarised() {
  const folded = FOLDED.map((group) => [group, groupTotal(group)]).filter(([, count]) => count);
  const leftOut = omissions();
  return h(
    "div.card.padded.stack",
    h(
      "p",
      `The rules were judged on all ${counted(data.events.total, "event")}. `,
      folded.length > 0 && `Folded away in the timeline: ${byGroup(folded)}.`,
    ),
    leftOut.length
      ? [h("p", "To open quickly, this page leaves out:"), h("ul", leftOut)]
      : h("p.dim", "No event, process or change is left out. Very long lines are shortened, and say so."),
  );
}

function runDetails() {
  const { run } = data;
  const pairs = (map) => Object.entries(map).map(([name, value]) => h("div", code(`${name} = ${value}`)));
  const some = (list) => list.length > 0 && list;
  return facts([
    ["Command", code(run.command)],
    ["Run", code(run.id)],
    ["Seal", data.seal ? code(data.seal) : "none"],
    ["Number", data.number && `${data.number} among this key's runs`],
    ["Started", data.attested[0] ?? `${utc(run.started)} (claimed)`],
    ["Ended", run.ending && `${utc(run.ending.ended)} (claimed)`],
    ["Sealed by", data.attested[1]],
    ["Judged by", code(data.judged_by)],
    ["Labels", some(pairs(run.labels))],
    ["Workspace", code(run.workspace)],
    ["Changes are real in", some(run.live.map((path) => h("div", code(path))))],
    ["User and group", `${run.uid}:${run.gid}`],
    ["Variables passed", run.env.length > 0 && code(run.env.join(" "))],
    ["Profile", run.profile],
    ["Sandbox", some(pairs(run.sandbox))],
    ["Content", run.content ? "stored" : "hashes only"],
    ["Recorded by", `${run.recorder}, on Linux ${run.kernel}`],
  ]);
}

function summaryView(query) {
  const [tone, words] = headline();
  const gaps = data.gaps.map((gap) => h("li", code(gap.text)));
  if (data.gaps_total > gaps.length)
    gaps.push(h("li", `and ${number(data.gaps_total - gaps.length)} more: see `, code("deed verify --format json")));
  const at = (name) => (query.at === name ? ".target" : "");
  const passed = withVerdict("not_matched");
  const limits = [
    ...data.run.not_covered,
    "A verdict trusts the recording machine's kernel, the recorder and whoever holds the key.",
  ];
  return [
    h(
      `div.lead.${tone}`,
      h("h1", words),
      h("code.command", `$ ${data.run.command}`),
      h(
        "p.dim.small",
        `Started ${utc(data.run.started)}, ran for ${data.run.ending ? "" : "at least "}${seconds(data.end_us)}, and ${ending()}. Judged by ${data.policy}.`,
      ),
      data.run.labels["goal.policy"] &&
        note(
          "plain",
          "This is a trial of the goal ",
          code(data.run.labels.goal),
          ". These verdicts do not say whether the goal was met; its campaign's report does.",
        ),
    ),
    h(
      "div.stack",
      h("div.tiles", signerTile(), integrityTile(), gapsTile(), accountTile()),
      omissions().length > 0 &&
        note(
          "plain",
          "This run is large, so the page lists only part of it. The verdicts rest on all of it. ",
          link("summary", { at: "summarised" }, "See what is left out"),
        ),
    ),
    section("What happened", h("div.card.padded", h("pre.happened", data.summary.trimEnd()))),
    findings(query),
    gaps.length > 0 && section("Gaps in the recording", h(`div.card.padded${at("gaps")}`, h("ul", gaps))),
    section("What was recorded", h("div.card.padded", activity())),
    section("What this page summarises", h(`div${at("summarised")}`, summarised())),
    h(
      "div.stack",
      passed.length > 0 &&
        fold(
          ".card",
          `${counted(passed.length, "rule")} did not match`,
          () => h("ul", passed.map(ruleInShort)),
          printing,
        ),
      fold(".card", "The run and its sandbox", runDetails, printing),
      fold(
        `.card${at("limits")}`,
        "What deed does not record, and whom it trusts",
        () =>
          h(
            "ul",
            limits.map((it) => h("li", it)),
          ),
        printing || query.at === "limits",
      ),
    ),
  ];
}

function refusedView() {
  return [
    h("div.lead.bad", h("h1", "Refused: this evidence gives no verdicts"), h("p", code(data.file), `: ${data.error}`)),
    h("div.tiles", signerTile(), integrityTile()),
    note(
      "bad",
      "Nothing in the file is shown, because none of it can be relied on. This says neither that the run was clean nor that it was not.",
    ),
  ];
}
