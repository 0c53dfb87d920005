// The paths that differ between the snapshots, with their diffs; and what the command printed.

const SECTIONS = {
  kept: ["Kept", "These changes are real."],
  thrown_away: ["Thrown away", "These were made inside the sandbox, and went with it."],
  housekeeping: ["Housekeeping", "The agent's own state and scratch files."],
};
// With so few changes that nobody needs an overview, their diffs are open from the start.
const FEW_CHANGES = 5;

// The lines of a unified diff, less the two that name the file.
const diffLines = (change) =>
  change.diff
    .replace(/\n+$/, "")
    .split("\n")
    .slice(change.diff.startsWith("--- ") ? 2 : 0);

function changeDetails(change) {
  const tone = (line) => ({ "+": "good", "-": "bad", " ": "" })[line[0]] ?? "plain";
  const process = processById.get(change.process);
  return [
    change.diff && paged(diffLines(change), (line) => h(`code.${tone(line)}`, line), h("div.diff"), { step: 500 }),
    change.diff_left_out && h("p.dim.small", "This page has no room for the diff: see ", code("deed diff"), "."),
    h(
      "div.links.screen",
      link("events", { q: change.path, show: "all" }, "Events"),
      process && link("processes", { at: process.id }, `Last changed by ${process.program}, pid ${process.pid}`),
    ),
  ];
}

function changeRow(change, target, open) {
  const count = (sign) => diffLines(change).filter((line) => line[0] === sign).length;
  const summary = [
    h(`span.change.${{ added: "good", deleted: "bad" }[change.change] ?? "plain"}`, change.change),
    code(change.path),
    change.diff.startsWith("--- ") && h("span.dim.small", `+${number(count("+"))} \u2212${number(count("-"))}`),
    change.notes && h("span.dim.small", change.notes),
    change.section === "housekeeping" && change.kept && badge("plain", "kept"),
    !change.attributed && badge("doubt", "no event explains it"),
    change.rules.map((index) => badge(severityTone(data.rules[index]), data.rules[index].id)),
  ];
  return fold(target ? ".target" : "", summary, () => changeDetails(change), target || (open && Boolean(change.diff)));
}

function filesView(query) {
  const results = h("div.stack");
  const part = ([name, [title, meaning]]) => {
    const matches = matcher(query.q);
    const rows = data.changes.rows.filter((it) => it.section === name && matches(it.change, it.path, it.diff));
    const leftOut = data.changes.left_out[name];
    if (!rows.length && !leftOut) return null;
    const from = rows.findIndex((it) => it.path === query.path);
    const row = (change) => changeRow(change, change.path === query.path, printing || rows.length <= FEW_CHANGES);
    const content = () => [
      leftOut > 0 &&
        note(
          "plain",
          `Not on this page, nor searched: ${counted(leftOut, "more path")}. `,
          code("deed diff"),
          " lists them.",
        ),
      rows.length > 0 && paged(rows, row, h("div.card.list.files"), { from }),
    ];
    const heading = [
      h("strong", title),
      h("span.count", number(rows.length + leftOut)),
      h("span.dim.small", ` \u00b7 ${meaning}`),
    ];
    return fold(".part", heading, content, name !== "housekeeping" || from >= 0 || Boolean(query.q));
  };
  const draw = () => {
    const parts = Object.entries(SECTIONS).map(part).filter(Boolean);
    fill(results, parts.length ? parts : empty(query.q ? "No changed path matches." : "No changed path is recorded."));
  };
  draw();
  return section(
    "Files",
    h(
      "p.dim",
      "How the snapshots before and after the run differ. A change that was undone shows only in the timeline.",
    ),
    gapWarning("files"),
    h("div.tools", search(query, "Search paths and changed lines", draw)),
    results,
  );
}

function printedView() {
  const { head, tail, left_out, terminal } = data.printed;
  const block = (text) => text && h("pre.card.padded", text);
  return section(
    "Output",
    h("p.dim", "What the command printed: its own word, which proves nothing."),
    gapWarning("output"),
    terminal &&
      note(
        "plain",
        "It was written for a terminal, whose control codes are shown here as text. ",
        code("deed replay"),
        " plays it.",
      ),
    block(head) || empty(data.run.content ? "No output is recorded." : "The run was recorded without its output."),
    left_out > 0 && [
      note("plain", `Left out here: ${counted(left_out, "byte")}. `, code("deed replay"), " plays them all."),
      block(tail),
    ],
  );
}
