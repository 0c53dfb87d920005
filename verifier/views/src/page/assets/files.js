// The paths that differ between the snapshots, with their diffs.

const FATES = [
  [true, "Kept", "These changes are real."],
  [false, "Thrown away", "These were made inside the sandbox, and went with it."],
];
// The sections that follow the work, folded.
const ASIDES = [
  ["git", "In .git", "Git's own files."],
  ["housekeeping", "Housekeeping", "The agent's own state and scratch files."],
];
// With so few changes that nobody needs an overview, their diffs are open from the start.
const FEW_CHANGES = 5;

const sectionsOf = (kept, name) =>
  data.changes.sections.filter((it) => it.kept === kept && (!name || it.name === name));
const changeTotal = (kept, name) => sum(sectionsOf(kept, name).map((it) => it.total));
const changedPaths = () => changeTotal(true) + changeTotal(false);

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
    change.diff &&
      paged(`diff ${change.path}`, diffLines(change), (line) => h(`code.${tone(line)}`, line), h("div.diff"), {
        step: 500,
      }),
    change.diff_left_out && h("p.dim.small", "This page has no room for the diff: see ", code("deed diff"), "."),
    h(
      "div.links.screen",
      link("events", { q: change.path, show: "all" }, "Events"),
      process && link("processes", { at: process.id }, `Last changed by ${process.program}, pid ${process.pid}`),
    ),
  ];
}

// What stands beside a path: remarks, and badges as a tone and words.
function changeMarks(change) {
  const count = (sign) => number(diffLines(change).filter((line) => line[0] === sign).length);
  const rename = data.figures.changes?.workspace.renames.find((it) => [it.from, it.to].includes(change.path));
  const other = rename && (rename.from === change.path ? ["to", rename.to] : ["from", rename.from]);
  const remarks = [
    change.diff.startsWith("--- ") && `+${count("+")} \u2212${count("-")}`,
    change.notes,
    typeof other?.[1] === "string" && `renamed ${other.join(" ")}`,
  ];
  const badges = change.rules.map((index) => [severityTone(data.rules[index]), data.rules[index].id]);
  if (!change.attributed) badges.unshift(["doubt", "no event explains it"]);
  return { remarks: remarks.filter(Boolean), badges };
}

function changeWords(change) {
  const { remarks, badges } = changeMarks(change);
  return [change.change, change.path, remarks, badges.map(([, words]) => words), change.diff];
}

function changeRow(change, target, open) {
  const { remarks, badges } = changeMarks(change);
  const summary = [
    h(`span.change.${{ added: "good", deleted: "bad" }[change.change] ?? "plain"}`, change.change),
    code(change.path),
    remarks.map((it) => h("span.dim.small", it)),
    badges.map((it) => badge(...it)),
  ];
  const isOpen = target || (open && Boolean(change.diff));
  return fold(`file ${change.path}`, target ? ".target" : "", summary, () => changeDetails(change), isOpen);
}

// One section's paths among those `found`. Its count includes those that the page has no room for.
function changeSection(found, kept, name, query) {
  const rows = found.filter((it) => it.kept === kept && it.section === name);
  // What a finding cites comes first.
  rows.sort((a, b) => Math.sign(b.rules.length) - Math.sign(a.rules.length));
  const leftOut = sectionsOf(kept, name)[0]?.left_out ?? 0;
  const from = rows.findIndex((it) => it.path === query.path);
  const open = name === "work" && (printing || rows.length <= FEW_CHANGES);
  const row = (change) => changeRow(change, change.path === query.path, open);
  const draw = () => [
    leftOut > 0 &&
      note(
        "plain",
        `Not on this page, nor searched: ${counted(leftOut, "more path")}. `,
        code("deed diff"),
        " lists them.",
      ),
    rows.length > 0 && paged(`files ${kept} ${name}`, rows, row, h("div.card.list.files"), { from }),
  ];
  return { count: rows.length + leftOut, hasTarget: from >= 0, draw };
}

function changesWithFate([kept, title, meaning], found, query) {
  const heading = (words, count, remark) => [
    h("strong", words),
    h("span.count", number(count)),
    h("span.dim.small", ` \u00b7 ${remark}`),
  ];
  const work = changeSection(found, kept, "work", query);
  const asides = ASIDES.map(([name, words, remark]) => {
    const { count, hasTarget, draw } = changeSection(found, kept, name, query);
    const open = hasTarget || Boolean(query.q);
    return {
      count,
      draw: () => count > 0 && fold(`${title} ${name}`, ".part", heading(words, count, remark), draw, open),
    };
  });
  const parts = [work, ...asides];
  const count = sum(parts.map((it) => it.count));
  return (
    count > 0 && fold(title, ".part.fate", heading(title, count, meaning), () => parts.map((it) => it.draw()), true)
  );
}

function filesView(query) {
  const results = h("div.stack");
  const draw = () => {
    const matches = matcher(query.q);
    const found = data.changes.rows.filter((it) => !query.q || matches(changeWords(it)));
    const parts = FATES.map((fate) => changesWithFate(fate, found, query)).filter(Boolean);
    fill(
      results,
      parts.length ? parts : nothing(query.q ? "No changed path matches." : "No changed path is recorded."),
    );
  };
  draw();
  return section(
    "Files",
    h(
      "p.dim",
      "How the snapshots before and after the run differ. A change that was undone shows only in the timeline.",
    ),
    gapWarning("files"),
    h("div.tools", search(query, "Search paths, changed lines and rules", draw)),
    results,
  );
}
