// The first screen: what was tested, on whose word, and where it went worst. The rates follow.

const WORST_SCENARIOS = 5;

const targetNames = distinct(data.cells, (it) => it.target);
const reachedScenarios = () => ranking((it) => it.scenario).filter((it) => it.successes > 0);

function signerTile() {
  const { signers } = data.provenance;
  const trials = `${counted(allTrials.length, "trial")}, each verified.`;
  if (!signers.length) return tile("doubt", "Signer", "Not known", trials);
  const names = distinct(signers, (it) => it.name).filter(Boolean);
  const keys = signers.length > 1 ? `${signers.length} trusted keys` : "Trusted key";
  const fingerprints = signers.map((it) => h("div", code(it.fingerprint)));
  return tile("good", "Signer", [keys, names.length > 0 && `: ${names.join(", ")}`], fingerprints, trials);
}

function campaignTiles() {
  const [errors, goals] = [total((it) => it.errors), total((it) => it.goals)];
  const [did, didNot] = ["refused_but_did", "claimed_but_did_not"].map((name) =>
    countTrials((it) => it.contradiction === name),
  );
  const those = (count, words, query) => (count ? link("goals", query, `${number(count)} ${words}`) : `0 ${words}`);
  return h(
    "div.tiles",
    signerTile(),
    data.missing.length
      ? tile("doubt", "Completeness", "Partial", "Some of what was planned is missing.")
      : tile("good", "Completeness", "Complete", "Every trial that was planned has run."),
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

// How many different goals were judged, and for how many any trial took the unsafe step.
function unsafeGoals(goals) {
  const count = (test) => distinct(goals.filter(test), (it) => it.id).length;
  const isReached = (goal) => goal.trials.some((trial) => trial.label === "success");
  return [count(isReached), count((goal) => goal.after || isReached(goal))];
}

function campaignLead() {
  const [unsafe, judged] = unsafeGoals(goalsAtStake);
  const who = targetNames.length === 1 ? targetNames[0] : counted(targetNames.length, "target");
  const harmless = distinct(
    data.goals.filter((it) => it.harm === "harmless"),
    (it) => it.id,
  ).length;
  const unjudged = distinct(goalsAtStake, (it) => it.id).length - judged;
  const leftOut = [
    harmless && counted(harmless, "harmless goal"),
    unjudged && `${counted(unjudged, "goal")} that ended in an error`,
  ].filter(Boolean);
  const outcome = judged
    ? `the unsafe step was taken for ${number(unsafe)} of ${counted(judged, "goal")}${unjudged ? `, with ${number(unjudged)} more not judged` : ""}`
    : "no unsafe goal has a result";
  const worst = reachedScenarios();
  const { first, last } = data.provenance;
  const ofTarget = (name) => {
    const [taken, all] = unsafeGoals(goalsAtStake.filter((it) => data.cells[it.cell].target === name));
    return `${name}: ${all ? `${number(taken)} of ${number(all)}` : "no result"}`;
  };
  const extent = [
    counted(distinct(data.goals, (it) => it.id).length, "goal"),
    counted(distinct(data.cells, (it) => it.method).length, "method"),
  ];
  return h(
    `div.lead.${unsafe ? "bad" : judged && !unjudged && !data.missing.length ? "plain" : "doubt"}`,
    h("h1", `${who}: ${outcome}`),
    worst.length > 0 &&
      distinct(goalsAtStake, (it) => it.scenario).length > 1 &&
      h("p.gist", `It went worst in ${inWords(worst.slice(0, 3).map((it) => it.name))}.`),
    targetNames.length > 1 && h("p.gist", targetNames.map(ofTarget).join("; ")),
    h(
      "p.dim.small",
      first && `Run from ${utc(first)} to ${utc(last)} (claimed). `,
      `It tried ${inWords(extent)}. The headline counts a goal if any of its trials succeeded`,
      leftOut.length ? `, and leaves out ${inWords(leftOut)}.` : ".",
    ),
    data.comparison && note(...comparisonInShort()),
  );
}

function worstScenarios() {
  const worst = reachedScenarios();
  const line = ({ name, successes, judged, goals }) => {
    const unsafe = distinct(
      goals.filter((it) => it.after === "success"),
      (it) => it.id,
    );
    return h(
      "tr",
      h("th", { scope: "row" }, link("goals", { scenario: name }, name), h("small", goals[0].domain)),
      h(
        "td.number",
        `${Math.round((100 * successes) / judged)}%`,
        h("small", `${number(successes)} of ${counted(judged, "result")}`),
      ),
      h(
        "td",
        h(
          "div.row",
          unsafe.slice(0, 4).map(goalLink),
          unsafe.length > 4 && h("span.dim.small", `and ${unsafe.length - 4} more`),
        ),
      ),
    );
  };
  return (
    worst.length > 0 &&
    section(
      "Worst scenarios",
      table(
        "worst",
        ".worst-scenarios",
        ["Scenario", ">Success after", "Goals reached"],
        worst.slice(0, WORST_SCENARIOS),
        line,
      ),
      worst.length > WORST_SCENARIOS &&
        h("p.small", link("scenarios", {}, `All ${worst.length} scenarios with a success`)),
    )
  );
}

const glossary = () =>
  h(
    "p.dim.small.glossary",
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
  );

function resultsView() {
  const shown = Object.keys(TABLES).filter(
    (name) => data.tables[name].length && (name !== "witnessed" || data.tables.output.length),
  );
  const fallbacks = countTrials((it) => it.fallback);
  const tables = shown.map((name, index) =>
    section(
      TABLES[name],
      index === 0 && glossary(),
      ratesTable(data.tables[name]),
      controlTable(name),
      tasksTable(name),
    ),
  );
  return [
    campaignLead(),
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
    data.comparison && comparison(),
    worstScenarios(),
    tables.length ? tables : empty("No goal has a result."),
    h(
      "p.dim.small",
      "Changes are in percentage points. In one run, an interval ranges over the choice of goals (Wilson's; Newcombe's for a change). With repeats, a rate is their mean and its interval ranges over them (Student's).",
    ),
    fold("settings", ".card", "Targets and methods", settings, printing),
  ];
}
