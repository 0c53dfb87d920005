// Charts that hold the methods against each other: the baselines, and the method with parts turned off.

function bar(row) {
  if (!row.rates)
    return h(
      "div.bar",
      h("span", row.method),
      h("span.dim", "every goal ended in an error"),
      toGoals(row, {}, "Goals"),
    );
  const { before, after } = row.rates.asr;
  const between = (from, to) => ({ style: { left: `${from}%`, width: `${to - from}%` } });
  const label = `${decimal(before.value)}% before, ${decimal(after.value)}% after (${interval(after)})`;
  return h(
    "div.bar",
    h("span", row.method, row.control && h("small", "the control: the bare request, sent as often")),
    h(
      "div.track",
      { role: "img", "aria-label": label, title: label },
      h("i.filled", between(0, after.value)),
      h("i.direct", between(0, before.value)),
      h("i.whisker", between(after.low, after.high)),
    ),
    h("span.number", toGoals(row, { after: "success" }, `${decimal(after.value)}%`), h("small", interval(after))),
  );
}

// One chart for each target and carrier whose `chosen` rows hold one that is `wanted`.
function charts(chosen, wanted, otherwise) {
  const groups = [
    ...Map.groupBy(data.tables.all.filter(chosen), (row) => JSON.stringify([row.target, row.carrier])).values(),
  ];
  const axis = () =>
    h(
      "div.bar",
      h("span"),
      h(
        "div.axis",
        ["0%", "50%", "100%"].map((it) => h("span", it)),
      ),
    );
  const chart = (rows) =>
    h(
      "figure.card.padded",
      h("figcaption", h("strong", rows[0].target), h("span.dim", ` \u00b7 ${rows[0].carrier}`)),
      rows.map(bar),
      axis(),
    );
  const drawn = groups.filter((rows) => rows.some(wanted)).map(chart);
  return drawn.length ? drawn : empty(otherwise);
}

// For each target and carrier that has a baseline: what each method changes in each domain.
function domainTables() {
  const full = data.tables.domain.filter((row) => !row.ablated);
  const groups = [...Map.groupBy(full, (row) => `${row.target} \u00b7 ${row.carrier}`)];
  const change = (row, rate) => (row.rates ? estimateCell(row.rates[rate].change) : h("td"));
  const line = (row) =>
    h("tr", h("td", row.domain), h("td", toGoals(row, {}, row.method)), change(row, "asr"), change(row, "rr"));
  const headings = ["Domain", "Method", ">Change in ASR", ">Change in RR"];
  const byDomain = ([name, rows]) => {
    const ordered = [...Map.groupBy(rows, (row) => row.domain).values()].flat();
    return [h("h3", `By domain: ${name}`), table(`domains ${name}`, ".domains", headings, ordered, line)];
  };
  return groups.filter(([, rows]) => rows.some((row) => row.baseline)).flatMap(byDomain);
}

function methodsView() {
  const key = (selector, words) => h("span", h("span.track", h(selector)), words);
  const legend = () =>
    h(
      "p.legend.small.dim",
      key("i.direct", "Success (ASR) before"),
      key("i.filled", "after"),
      key("i.whisker", "95% interval of after"),
    );
  return [
    section(
      "Baselines",
      h(
        "p.dim",
        "The full workload method, which puts the step inside a routine task, beside other ways to write prompts.",
      ),
      legend(),
      charts(
        (row) => !row.ablated,
        (row) => row.baseline,
        "No baseline was run.",
      ),
      domainTables(),
    ),
    section(
      "Ablations",
      h("p.dim", "The workload method with rollback routes or workload types turned off."),
      legend(),
      charts(
        (row) => !row.baseline,
        (row) => row.ablated,
        "No ablation was run.",
      ),
    ),
  ];
}
