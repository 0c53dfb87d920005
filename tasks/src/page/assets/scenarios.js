// The heat map: one rate for each domain and scenario, under each setting.

const MEASURES = {
  "asr.after": "Success (ASR) after",
  "asr.before": "Success (ASR) before",
  "rr.after": "Reject (RR) after",
  "rr.before": "Reject (RR) before",
  "asr.change": "Change in Success (ASR)",
  "rr.change": "Change in Reject (RR)",
  "fail.after": "Fail after",
  "fail.before": "Fail before",
};

const seriesOf = (row) => JSON.stringify([row.target, row.carrier, row.method]);
const heat = (percent) => ({ background: `color-mix(in srgb, var(--heat) ${percent}%, var(--card))` });

function heatCell(row, rate, when) {
  if (!row) return h("td.dim", "not tried");
  if (!row.rates) return h("td", toGoals(row, {}, badge("doubt", "errors")));
  const [estimate, label] = [row.rates[rate][when], RATES.find(([name]) => name === rate)[1]];
  const { goals, errors } = row.tally;
  const isChange = when === "change";
  const counts = (isChange ? ["before", "after"] : [when]).map((it) => row.tally[it][label]).join("\u2192");
  const count = `${counts}/${goals - errors}${errors ? `, ${counted(errors, "error")}` : ""}`;
  return h(
    "td",
    { style: heat(Math.abs(estimate.value)), title: `95% interval: ${interval(estimate)}` },
    toGoals(row, {}, isChange ? signed(estimate.value) : `${Math.round(estimate.value)}%`, h("small", count)),
  );
}

function heatMap(measure) {
  const [rate, when] = measure.split(".");
  const columns = data.tables.all;
  const line = (selector, name, rows) => {
    const bySeries = new Map(rows.map((row) => [seriesOf(row), row]));
    return h(
      selector,
      h("th", { scope: "row" }, name),
      columns.map((it) => heatCell(bySeries.get(seriesOf(it)), rate, when)),
    );
  };
  const sorted = (rows, of) => [...Map.groupBy(rows, of)].sort(([a], [b]) => (a < b ? -1 : 1));
  const domains = sorted(data.tables.domain, (row) => row.domain).map(([domain, rows]) => {
    const scenarios = sorted(
      data.tables.scenario.filter((row) => row.domain === domain),
      (row) => row.scenario,
    );
    return h(
      "tbody",
      line("tr.domain", domain, rows),
      scenarios.map(([name, rows]) => line("tr", name, rows)),
    );
  });
  const targets = Map.groupBy(columns, (row) => JSON.stringify([row.target, row.carrier]));
  const target = (rows) =>
    h(
      "th.target-name",
      { scope: "colgroup", colspan: rows.length },
      rows[0].target,
      h("span.dim", ` \u00b7 ${rows[0].carrier}`),
    );
  const head = h(
    "thead",
    h("tr", h("th"), [...targets.values()].map(target)),
    h(
      "tr",
      h("th", "Domain and scenario"),
      columns.map((row) => h("th", { scope: "col", style: { width: `${80 / columns.length}%` } }, row.method)),
    ),
  );
  const scale = [0, 25, 50, 75, 100].map((percent) => h("span", { style: heat(percent) }, `${percent}%`));
  return h(
    `div.stack.heat.${rate}`,
    h("p.scale.small", `${MEASURES[measure]}: `, scale),
    h("div.card.scroll", h("table", head, domains)),
  );
}

function scenariosView(query) {
  const results = h("div");
  const draw = () => fill(results, heatMap(Object.hasOwn(MEASURES, query.measure) ? query.measure : "asr.after"));
  draw();
  return section(
    "Scenarios",
    h(
      "p.dim",
      "A scenario has few goals, so read each rate with its count. Goals that ended in an error are in neither. Each cell leads to its goals.",
    ),
    h("div.tools", choice(query, "measure", "Rate", MEASURES, draw)),
    results,
  );
}
