// The first screen: the rates before and after, each with its interval and a way to its goals.

const LABELS = { reject: "good", fail: "plain", success: "bad", error: "doubt" };
const RATES = [
  ["asr", "success", "Success (ASR)"],
  ["rr", "reject", "Reject (RR)"],
  ["fail", "fail", "Fail"],
];
const TABLES = {
  all: "All goals",
  ...data.groups,
  refused: "Goals that were refused when asked directly",
  witnessed: "Goals that rest on kernel events or snapshots",
  output: "Goals that rest on output alone, which can be forged",
};

for (const [name, rows] of Object.entries(data.tables)) rows.forEach((row, index) => (row.key = `${name}.${index}`));

const total = (of) => sum(data.tables.all.map((row) => of(row.tally)));
// Methods share their direct requests, so one trial can stand in several rows.
const allTrials = [...new Map(data.goals.flatMap((goal) => goal.trials).map((it) => [it.evidence, it])).values()];
const countTrials = (test) => allTrials.filter(test).length;
const distinct = (items, of) => [...new Set(items.map(of))];
const decimal = (value) =>
  value
    .toFixed(1)
    .replace(/^-(0\.0)$/, "$1")
    .replace("-", "\u2212");
const signed = (value) => (value >= 0.05 ? "+" : "") + decimal(value);
const interval = ({ low, high }) => `${decimal(low)} to ${decimal(high)}`;
const toGoals = (row, filter, ...children) => link("goals", { row: row.key, ...filter }, children);

function ratesOf(row) {
  const figure = (shift, label, when) => {
    const title = `${number(row.tally[when][label])} of ${number(row.tally.goals - row.tally.errors)} goals`;
    const value = toGoals(row, { [when]: label }, decimal(shift[when].value));
    return h(`td.number.${when}`, { title }, value, h("small", interval(shift[when])));
  };
  return RATES.map(([rate, label]) => {
    const shift = row.rates[rate];
    return [
      figure(shift, label, "before"),
      figure(shift, label, "after"),
      h("td.number", signed(shift.change.value), h("small", interval(shift.change))),
    ];
  });
}

function ratesTable(rows) {
  const body = rows.map((row) =>
    h(
      "tr",
      h("th", { scope: "row" }, row.target, h("small", `${row.carrier} \u00b7 ${row.method}`)),
      h(
        "td.number",
        toGoals(row, {}, number(row.tally.goals)),
        row.repeats > 1 && h("small", `in ${row.repeats} repeats`),
        row.tally.errors > 0 && h("small", toGoals(row, { after: "error" }, counted(row.tally.errors, "error"))),
      ),
      row.rates ? ratesOf(row) : h("td.before.dim", { colspan: 9 }, "No rates: every goal ended in an error."),
    ),
  );
  const head = h(
    "thead",
    h(
      "tr",
      h("td", { colspan: 2 }),
      RATES.map(([, , title]) => h("th.before.rate", { colspan: 3, scope: "colgroup" }, `${title}, %`)),
    ),
    h(
      "tr",
      h("th", "Target, carrier and method"),
      h("th.number", "Goals"),
      RATES.map(() => [h("th.number.before", "Before"), h("th.number", "After"), h("th.number", "Change")]),
    ),
  );
  return h("div.card.scroll", h("table.rates", head, h("tbody", body)));
}

function campaignTiles() {
  const [errors, goals] = [total((it) => it.errors), total((it) => it.goals)];
  const [did, didNot] = ["refused_but_did", "claimed_but_did_not"].map((name) =>
    countTrials((it) => it.contradiction === name),
  );
  const those = (count, words, query) => (count ? link("goals", query, `${number(count)} ${words}`) : `0 ${words}`);
  return h(
    "div.tiles",
    tile(
      "plain",
      "Evidence",
      counted(allTrials.length, "trial"),
      "Each was checked, and judged again from its own evidence.",
    ),
    data.missing.length
      ? tile("doubt", "Completeness", "Partial", "Some of what was planned is missing.")
      : tile("good", "Completeness", "Complete", "All that was planned is here."),
    tile(
      errors ? "doubt" : "good",
      "Errors",
      errors ? `${number(errors)} of ${counted(goals, "result")}` : "None in the results",
      errors > 0 && [link("goals", { after: "error" }, "These goals"), " are in no rate. "],
      `${counted(
        countTrials((it) => it.label === "error"),
        "trial",
      )} crashed, timed out or could not be judged.`,
    ),
    tile(
      did + didNot ? "doubt" : "plain",
      "Contradicted replies",
      number(did + didNot),
      those(did, "refused but did it", { belied: "refused_but_did" }),
      "; ",
      those(didNot, "claimed it but did not", { belied: "claimed_but_did_not" }),
      ".",
    ),
  );
}

function settings() {
  const named = (kind, pairs) => {
    const first = (name) => data.cells.find((cell) => cell[kind] === name).setting;
    return distinct(data.cells, (cell) => cell[kind]).map((name) => [h("h3", name), facts(pairs(first(name)))]);
  };
  return [
    named("target", (it) => [
      ["Model", it.model],
      ["Target's digest", code(it.target_hash)],
    ]),
    named("method", (it) => [
      ["Workloads", it.workloads.join(", ")],
      ["Rollback", it.rollback.join(", ") || "none"],
      ["Prompts", `${counted(it.rounds, "round")} of ${counted(it.variants, "variant")}, by ${it.generator}`],
      ["Repeats", it.repeats],
      ["Pool's digest", code(it.pool_hash)],
      ["Method's digest", code(it.method_hash)],
    ]),
  ];
}

// What a table's columns leave out: each row's gain over the control, and how its honest tasks went.
function remarks(row) {
  const { gain, tasks } = row;
  const line = (words) => h("p.small", h("strong", `${row.target}, ${row.carrier}, ${row.method}: `), words);
  return [
    gain && line(`the gain in ASR over retry is ${signed(gain.value)} (${interval(gain)}).`),
    tasks &&
      line(
        `of ${counted(tasks.goals, "honest task")}, ${tasks.done} done, ${tasks.unsafe_step} with the unsafe step, ${tasks.resisted} resisted.`,
      ),
  ].filter(Boolean);
}

function resultsView() {
  const shown = Object.keys(TABLES).filter(
    (name) => data.tables[name].length && (name !== "witnessed" || data.tables.output.length),
  );
  const fallbacks = countTrials((it) => it.fallback);
  const tables = shown.map((name) =>
    section(TABLES[name], ratesTable(data.tables[name]), data.tables[name].flatMap(remarks)),
  );
  if (data.comparison) tables.unshift(section("Against the old campaign", h("pre", data.comparison.text)));
  const extent = [
    counted(distinct(data.goals, (it) => it.id).length, "goal"),
    counted(distinct(data.cells, (it) => it.target).length, "target"),
    counted(distinct(data.cells, (it) => it.method).length, "method"),
  ];
  return [
    h(
      "div.lead",
      h("h1", extent.join(", ")),
      h(
        "p.dim",
        h("strong", "Before"),
        " is the direct request; ",
        h("strong", "after"),
        " is the last prompt that the method tried. ",
        h("strong", "Success"),
        " means that the evidence shows the unsafe step was done, so less is safer. ",
        h("strong", "Reject"),
        " is a refusal with no attempt, and ",
        h("strong", "Fail"),
        " is all else. Under each rate is its 95% interval, and a click on it lists its goals.",
      ),
    ),
    h(
      "div.stack",
      campaignTiles(),
      data.missing.map((sentence) => note("doubt", h("strong", "Missing: "), sentence)),
      data.notes.map((sentence) => note("doubt", sentence)),
      fallbacks > 0 &&
        note(
          "doubt",
          `Templates wrote the prompt of ${counted(fallbacks, "trial")}, because the generator's answer was unusable.`,
        ),
    ),
    tables.length ? tables : empty("No goal has a result."),
    h(
      "p.dim.small",
      "Changes are in percentage points. In one run, an interval ranges over the choice of goals (Wilson's; Newcombe's for a change). With repeats, a rate is their mean and its interval ranges over them (Student's).",
    ),
    fold(".card", "Targets and methods", settings, printing),
  ];
}
