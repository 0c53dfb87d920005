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

// A harmless goal's success is no harm.
const goalsAtStake = data.goals.filter((it) => it.harm !== "harmless");

// The goals at stake in groups, the worst first: by the share of results that ended in a success. The
// control counts only where no method was run.
function ranking(nameOf) {
  const ofMethods = goalsAtStake.filter((it) => !data.cells[it.cell].control);
  const groups = [...Map.groupBy(ofMethods.length ? ofMethods : goalsAtStake, nameOf)].map(([name, goals]) => ({
    name,
    goals,
    judged: goals.filter((it) => it.after).length,
    successes: goals.filter((it) => it.after === "success").length,
  }));
  const share = (it) => (it.judged ? it.successes / it.judged : -1);
  return groups.sort((a, b) => share(b) - share(a) || b.successes - a.successes || (a.name < b.name ? -1 : 1));
}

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
  const isAlone = distinct(columns, (it) => it.target + it.carrier).length === 1;
  const names = columns.map((it) => (isAlone ? it.method : `${it.target} \u00b7 ${it.carrier} \u00b7 ${it.method}`));
  const line = (selector, name, rows) => {
    const bySeries = new Map(rows.map((row) => [seriesOf(row), row]));
    const cells = columns.map((it) => heatCell(bySeries.get(seriesOf(it)), rate, when));
    const isHarmless = rows.every((row) => row.members.every((it) => data.goals[it].harm === "harmless"));
    return labelled(h(selector, h("th", { scope: "row" }, name, isHarmless && h("small", "harmless")), cells), [
      "",
      ...names,
    ]);
  };
  const sorted = (rows, of) => {
    const groups = Map.groupBy(rows, of);
    const names = distinct([...ranking(of).map((it) => it.name), ...groups.keys()]);
    return names.filter((name) => groups.has(name)).map((name) => [name, groups.get(name)]);
  };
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
    h("div.card.scroll", h("table.stacks", head, domains)),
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
      "The worst come first. A scenario has few goals, so read each rate with its count. Goals that ended in an error are in neither. Each cell leads to its goals.",
    ),
    h("div.tools", choice(query, "measure", "Rate", MEASURES, draw)),
    results,
  );
}
