// The front page, and the account of what the page leaves out.

const byGroup = (counts) =>
  counts.map(([group, count]) => `${GROUPS[group].toLowerCase()} (${number(count)})`).join("; ");

// All that the evidence holds and the page does not.
function omissions() {
  const events = Object.entries(data.events.left_out).filter(([, count]) => count);
  const all = [
    [sum(events.map(([, count]) => count)), "event", `among ${byGroup(events)}`, "show"],
    [data.processes.left_out, "later process", "", "show", "later processes"],
    [sum(data.changes.sections.map((it) => it.left_out)), "changed path", "", "diff"],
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
    [
      "Timestamps",
      data.timestamps.state === "unchecked" && ["not checked; ", code("--timestamp-root"), " checks them"],
    ],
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

function contentWarning() {
  const holds = data.run.content ? "file contents, commands and replies" : "paths and commands, but no file contents";
  return h("p.small.dim.warning", h("strong", "Share with care: "), `this page holds ${holds}.`);
}

function summaryView(query) {
  const gaps = data.gaps.map((gap) => h("li", code(gap.text)));
  if (data.gaps_total > gaps.length)
    gaps.push(h("li", `and ${number(data.gaps_total - gaps.length)} more: see `, code("deed verify --format json")));
  const at = (name) => (query.at === name ? ".target" : "");
  const passed = withVerdict("not_matched");
  const limits = [
    ...data.run.not_covered,
    "A verdict trusts the recording machine's kernel, the recorder and whoever holds the key.",
  ];
  const found = findings(query).filter(Boolean);
  const trust = h(
    "div.stack",
    h("div.tiles", accountTile(), signerTile(), timeTile(), integrityTile(), gapsTile()),
    omissions().length > 0 &&
      note(
        "plain",
        "This run is large, so the page lists only part of it. The verdicts rest on all of it. ",
        link("summary", { at: "summarised" }, "See what is left out"),
      ),
  );
  return [
    h("div.stack", lead(), exchange(), contentWarning()),
    found.length > 0 ? h("div.columns", happened(), h("div.sheet", found), trust) : h("div.stack", happened(), trust),
    gaps.length > 0 && section("Gaps in the recording", h(`div.card.padded${at("gaps")}`, h("ul", gaps))),
    section("What was recorded", h("div.card.padded", activity())),
    section("What this page summarises", h(`div${at("summarised")}`, summarised())),
    h(
      "div.stack",
      passed.length > 0 &&
        fold(
          "passed",
          ".card",
          `${counted(passed.length, "rule")} did not match`,
          () => h("ul", passed.map(ruleInShort)),
          printing,
        ),
      fold("run", ".card", "The run and its sandbox", runDetails, printing),
      fold(
        "limits",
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
  const onlyTime = data.timestamps?.state === "refused";
  const error = data.error.split("`").map((part, index) => (index % 2 ? code(part) : part));
  const meaning = onlyTime
    ? [
        "The signature holds, but you required an attested time. A report made without ",
        code("--timestamp-root"),
        " shows the run. ",
      ]
    : "Nothing in the file is shown, because none of it can be relied on. ";
  return [
    h("div.lead.bad", h("h1", "Refused: this evidence gives no verdicts"), h("p", code(data.file), ": ", error)),
    h("div.tiles", onlyTime && tile("bad", "Time", "Not attested"), signerTile(), integrityTile()),
    note("bad", meaning, "This says neither that the run was clean nor that it was not."),
  ];
}
