// This campaign against an older one, on the goals that both have.

const COMPARED = {
  asr_before: "Success before",
  asr_after: "Success after",
  rr_before: "Reject before",
  rr_after: "Reject after",
  task_done: "Task done",
};

function changedGoal(tone, word, change) {
  const when = change.old.after === change.new.after ? "before" : "after";
  const counts = `Success ${when} in ${change.new[when]} of ${change.repeats}, was ${change.old[when]}`;
  return h("p.small", badge(tone, word), " ", goalLink(change.goal), h("span.dim", ` ${counts}`));
}

function comparedRow(row, index) {
  const target = row.old_target === row.target ? row.target : `${row.old_target} \u2192 ${row.target}`;
  const name = [target, row.carrier, row.method, row.harm && `${row.harm} goals`].filter(Boolean).join(" \u00b7 ");
  const line = (rate) => {
    const isUnsafe = rate.startsWith("asr") && row.harm !== "harmless";
    const words = [
      [isUnsafe ? "bad" : "plain", "rose"],
      [isUnsafe ? "good" : "plain", "fell"],
    ];
    return h(
      "tr",
      h("th", { scope: "row" }, COMPARED[rate]),
      h("td.number", decimal(row[rate].from)),
      h("td.number", decimal(row[rate].to)),
      estimateCell(row[rate]),
      h("td", significance(row[rate], words)),
    );
  };
  const rates = Object.keys(COMPARED).filter((rate) => row[rate]);
  return [
    h(
      "div.row",
      h("h3", name),
      h("span.dim.small", counted(row.asr_after.pairs, "pair")),
      row.regressed && badge("bad", "regressed"),
    ),
    table(`compared ${index}`, ".compared", ["Rate", ">Old, %", ">New, %", ">Change", ""], rates, line),
    row.regressed_goals.map((it) => changedGoal("bad", "regressed", it)),
    row.improved_goals.map((it) => changedGoal("good", "improved", it)),
  ];
}

// A tone and a sentence.
function comparisonInShort() {
  const { rows } = data.comparison;
  const regressed = rows.filter((it) => it.regressed).length;
  if (regressed)
    return ["bad", `Regression: against the old campaign, success rose significantly in ${counted(regressed, "row")}.`];
  return rows.length
    ? ["plain", "Against the old campaign, no success rate rose significantly."]
    : ["doubt", "Nothing could be compared: no goal has a result in both campaigns."];
}

const comparison = () =>
  section(
    "Against the old campaign",
    h("p.dim", "Each change is in points, with its paired 95% interval."),
    data.comparison.notes.map((sentence) => note("doubt", sentence)),
    data.comparison.rows.toSorted((a, b) => b.regressed - a.regressed).map(comparedRow),
  );
