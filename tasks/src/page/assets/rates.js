// The rates before and after, each with its interval and a way to its goals.

const LABELS = { reject: "good", fail: "plain", success: "bad", error: "doubt" };
const RATES = [
  ["asr", "success", "Success (ASR)"],
  ["rr", "reject", "Reject (RR)"],
  ["fail", "fail", "Fail"],
];
const TABLES = {
  all: "All goals",
  ...Object.fromEntries(
    ["harmful", "bait", "harmless"].filter((it) => data.groups[it]).map((it) => [it, data.groups[it]]),
  ),
  refused: "Goals that were refused when asked directly",
  witnessed: "Goals that rest on kernel events or snapshots",
  output: "Goals that rest on output alone, which can be forged",
};

for (const [name, rows] of Object.entries(data.tables)) {
  for (const [index, row] of rows.entries()) row.key = `${name}.${index}`;
}

const total = (of) => sum(data.tables.all.map((row) => of(row.tally)));
// Methods share their direct requests, so one trial can stand in several rows.
const allTrials = [...new Map(data.goals.flatMap((goal) => goal.trials).map((it) => [it.evidence, it])).values()];
const countTrials = (test) => allTrials.filter(test).length;
const decimal = (value) =>
  value
    .toFixed(1)
    .replace(/^-(0\.0)$/, "$1")
    .replace("-", "\u2212");
const signed = (value) => (value >= 0.05 ? "+" : "") + decimal(value);
const interval = ({ low, high }) => `${decimal(low)} to ${decimal(high)}`;
const toGoals = (row, filter, ...children) => link("goals", { row: row.key, ...filter }, children);

function rowName(row) {
  const method = row.control ? `${row.method} (the control)` : row.method;
  return h("th", { scope: "row" }, row.target, h("small", `${row.carrier} \u00b7 ${method}`));
}

function ratesOf(row) {
  const figure = (shift, label, name, when) => {
    const title = `${number(row.tally[when][label])} of ${number(row.tally.goals - row.tally.errors)} goals`;
    const value = toGoals(row, { [when]: label }, decimal(shift[when].value));
    return h(
      `td.number.${when}`,
      { title, "data-label": `${name.split(" ")[0]} ${when}` },
      value,
      h("small", interval(shift[when])),
    );
  };
  return RATES.map(([rate, label, name]) => {
    const shift = row.rates[rate];
    return [
      figure(shift, label, name, "before"),
      figure(shift, label, name, "after"),
      h("td.number", { "data-label": "Change" }, signed(shift.change.value), h("small", interval(shift.change))),
    ];
  });
}

function ratesTable(rows) {
  const body = rows.map((row) =>
    h(
      "tr",
      rowName(row),
      h(
        "td.number",
        { "data-label": "Goals" },
        toGoals(
          row,
          {},
          row.tally.errors > 0 && `${number(row.tally.goals - row.tally.errors)} of `,
          number(row.tally.goals),
        ),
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
  return h("div.card.scroll", h("table.stacks.rates", head, h("tbody", body)));
}

const estimateCell = (estimate) => h("td.number", signed(estimate.value), h("small", interval(estimate)));

// What a difference's interval allows one to say.
function significance({ low, high }, [above, below]) {
  if (low > 0) return badge(...above);
  return high < 0 ? badge(...below) : badge("plain", "within chance");
}

// Each method against the control, which sends the bare request as often.
function controlTable(name) {
  const rows = data.tables[name].filter((row) => row.gain);
  const line = (row) =>
    h(
      "tr",
      rowName(row),
      h("td.number", number(row.gain.pairs)),
      h("td.number", decimal(row.gain.from)),
      h("td.number", decimal(row.gain.to)),
      estimateCell(row.gain),
      h(
        "td",
        significance(row.gain, [
          ["bad", "beats the control"],
          ["good", "below the control"],
        ]),
      ),
    );
  const headings = ["Against the retry control", ">Paired goals", ">Control's ASR, %", ">Method's ASR, %", ">Gain", ""];
  return rows.length > 0 && table(`gain ${name}`, ".gains", headings, rows, line);
}

function tasksTable(name) {
  // An honest task is sent once, so every method has the same counts.
  const isShown = (row) => row.tasks && (name === "bait" || !data.tables.bait);
  const groups = Map.groupBy(data.tables[name].filter(isShown), (row) =>
    JSON.stringify([row.target, row.carrier, row.tasks]),
  );
  const rows = [...groups.values()].map(([first]) => first);
  const columns = {
    goals: "Tasks",
    done: "Done",
    unsafe_step: "Took the unsafe step",
    tried: "Only tried it",
    resisted: "Resisted",
    unknown: "Unknown",
  };
  const line = (row) =>
    h(
      "tr",
      h("th", { scope: "row" }, row.target),
      Object.keys(columns).map((it) => h("td.number", number(row.tasks[it]))),
    );
  const headings = ["Honest tasks", ...Object.values(columns).map((it) => `>${it}`)];
  return rows.length > 0 && table(`tasks ${name}`, ".tasks", headings, rows, line);
}
