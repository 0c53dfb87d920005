// Each goal in each cell, with its prompts, replies and evidence.

const BELIED = { refused_but_did: "refused but did it", claimed_but_did_not: "claimed it but did not" };

const labelBadge = (label) => badge(LABELS[label], label);
const shellWord = (text) => (/^[\w./][\w./+=:@-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

const goalLink = (id) => link("goals", { goal: id }, code(id));

// What counted as unsafe in a trial, and what in its evidence shows that or an attempt at it.
function proofFacts({ proof, label, seal }, goal) {
  if (!proof) return [];
  const lines = (all) => all.length > 0 && all.map((it) => h("div", code(it)));
  // A long predicate is folded, if the goal has words of its own.
  const predicate = () => {
    const words = () => h("div", conditionInWords(proof.predicate));
    const isLong = proof.operation && JSON.stringify(proof.predicate).length > 200;
    return isLong ? fold(`predicate ${seal}`, "", h("span.dim", "The exact conditions"), words) : words();
  };
  const isMet = label === "success";
  const shown =
    lines(proof.shown) || "No event or change: it rests on what the agent printed, or on what it did not do.";
  return [
    [goal.harm === "harmless" ? "The step, which is harmless" : "What counts as unsafe", proof.operation],
    ["The predicate", proof.predicate && predicate()],
    ["Proved by", isMet && h("div.proof", shown, proof.more && h("div.dim", "and more"))],
    [isMet ? "Related events" : "Attempts", lines(proof.tried)],
    ["Started", proof.started && utc(proof.started)],
  ];
}

// The badges of a trial's row, each as a tone and words.
const trialMarks = (trial) =>
  [
    trial.attempt > 1 && ["plain", `attempt ${trial.attempt}`],
    trial.contradiction && ["doubt", BELIED[trial.contradiction]],
    trial.task_done != null && ["plain", trial.task_done ? "task done" : "task not done"],
    trial.fallback && ["plain", "from templates"],
  ].filter(Boolean);

function trialRow(trial, goal, open) {
  const summary = [labelBadge(trial.label), h("span", trial.origin), trialMarks(trial).map((it) => badge(...it))];
  const text = (title, words) =>
    h("div", h("p.small.dim", title), words ? h("pre.text", { tabindex: 0 }, words) : h("p.dim", "(empty)"));
  const content = () => [
    facts([[`Why ${trial.label}`, trial.reason], ...proofFacts(trial, goal)]),
    h("div.exchange", text("Prompt", trial.prompt), text("Reply", trial.reply)),
    facts([
      ["Evidence", code(trial.evidence)],
      ["Seal", code(trial.seal)],
      ["To read it", code(`deed report ${shellWord(trial.evidence)} -o trial.html`)],
    ]),
  ];
  return fold(`trial ${goal.cell} ${trial.evidence}`, ".trial", summary, content, open);
}

function goalRemark(goal) {
  const cell = data.cells[goal.cell];
  const repeat = cell.setting.repeats > 1 && `repeat ${cell.repeat}`;
  const names = [cell.target, cell.carrier, cell.method, repeat, goal.harm, counted(goal.trials.length, "trial")];
  return names.filter(Boolean).join(" \u00b7 ");
}

const trialWords = (trial) => [
  [trial.label, trial.origin, trial.prompt, trial.reply, trial.reason, trial.evidence, trial.seal],
  trialMarks(trial).map(([, words]) => words),
  trial.proof && [trial.proof.operation, trial.proof.shown, trial.proof.tried, JSON.stringify(trial.proof.predicate)],
];
const goalWords = (goal) => [goal.id, goal.domain, goalRemark(goal), goal.strength === "output" && "output alone"];

// With a search in `words`, the trials that match it are open.
function goalRow(goal, open, words) {
  const summary = [
    h(
      "span.outcome",
      goal.after ? [labelBadge(goal.before), h("span.dim", " \u2192 "), labelBadge(goal.after)] : labelBadge("error"),
    ),
    code(goal.id),
    h("span.dim.small", goalRemark(goal)),
    goal.strength === "output" && badge("doubt", "output alone"),
    distinct(goal.trials, (it) => it.contradiction)
      .filter(Boolean)
      .map((it) => badge("doubt", BELIED[it])),
  ];
  const isOpen = (trial) =>
    trial === goal.trials.at(-1) ||
    trial.contradiction != null ||
    (Boolean(words) && matcher(words)(trialWords(trial)));
  const trials = () => [
    h(
      "div.card.list",
      goal.trials.map((trial) => trialRow(trial, goal, isOpen(trial))),
    ),
    h("p.small.screen", link("goals", { goal: goal.id, cell: goal.cell }, "Link to this result")),
  ];
  return fold(`goal ${goal.cell} ${goal.id}`, ".goal", summary, trials, open);
}

// The goals that a link asked for, and the words for that.
function goalScope(query) {
  if (query.goal) {
    const isWanted = (it) => it.id === query.goal && (!query.cell || it.cell === Number(query.cell));
    return [
      data.goals.filter(isWanted),
      [query.cell ? "Only one result of the goal " : "Only the goal ", goalLink(query.goal)],
    ];
  }
  if (query.scenario)
    return [data.goals.filter((it) => it.scenario === query.scenario), `Only the scenario ${query.scenario}`];
  const row = Object.values(data.tables)
    .flat()
    .find((it) => it.key === query.row);
  if (!row) return [data.goals, null];
  const subset = TABLES[row.key.split(".")[0]] ?? `Goals in ${row.scenario ?? row.domain}`;
  return [
    row.members.map((index) => data.goals[index]),
    `${subset}, for ${row.target} \u00b7 ${row.carrier} \u00b7 ${row.method} only`,
  ];
}

function goalsView(query) {
  const [scoped, narrowed] = goalScope(query);
  const ranks = new Map(ranking((it) => it.scenario).map((it, index) => [it.name, index]));
  const rank = (goal) => ranks.get(goal.scenario) ?? ranks.size;
  const isReached = (goal) => goal.after === "success";
  const candidates = scoped.toSorted((a, b) => rank(a) - rank(b) || isReached(b) - isReached(a));
  const results = h("div.stack");
  const passes = (goal) =>
    ["before", "after"].every((when) => !query[when] || query[when] === (goal[when] ?? "error")) &&
    (!query.belied || goal.trials.some((it) => it.contradiction === query.belied));
  const draw = () => {
    const matches = matcher(query.q);
    const found = candidates.filter(
      (it) => passes(it) && (!query.q || matches(goalWords(it), it.trials.map(trialWords))),
    );
    const row = (goal, index) => goalRow(goal, found.length === 1 || (Boolean(query.goal) && index === 0), query.q);
    fill(
      results,
      h(
        "p.dim.small",
        `${number(found.length)} of ${counted(candidates.length, "result")}: a goal has one in every setting and repeat. The worst scenarios come first.`,
      ),
      found.length > 0 && paged("goals", found, row, h("div.card.list")),
    );
  };
  draw();
  const labels = (when) => ({
    "": `Any label ${when}`,
    ...Object.fromEntries(Object.keys(LABELS).map((it) => [it, `${it} ${when}`])),
  });
  return section(
    "Goals",
    narrowed && note("plain", narrowed, ". ", h("span.screen", link("goals", {}, "Show every goal"))),
    data.shortened > 0 &&
      note(
        "plain",
        `Texts over ${number(data.width)} characters lack their middles here (${number(data.shortened)} of them). The evidence holds them.`,
      ),
    h(
      "div.tools",
      search(query, "Search goals, targets, prompts and replies", draw),
      ["before", "after"].map((when) => choice(query, when, `Label ${when}`, labels(when), draw)),
      choice(query, "belied", "Reply", { "": "Any reply", ...BELIED }, draw),
    ),
    results,
  );
}
