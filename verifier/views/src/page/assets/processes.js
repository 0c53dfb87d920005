// The process tree, with each process's life drawn against the run's.

const processById = new Map(
  data.processes?.rows.map((process) => [process.id, { ...process, children: [], rules: new Set() }]),
);
for (const process of processById.values()) processById.get(process.parent)?.children.push(process);

const processTitle = (process) =>
  process.command ?? process.ran.at(-1)?.[1] ?? `(a copy of ${process.program || "an unknown program"})`;

// Parents before children, without recursion: a tree can be thousands deep.
function descend(roots, visit) {
  const stack = roots.toReversed().map((process) => [process, 0]);
  while (stack.length) {
    const [process, depth] = stack.pop();
    visit(process, depth);
    for (const child of process.children.toReversed()) stack.push([child, depth + 1]);
  }
}

function processEnd(process) {
  if (process.signal != null) return `signal ${process.signal}`;
  return process.status == null ? "not seen" : `exit ${process.status}`;
}

function processDetails(process) {
  const parent = processById.get(process.parent);
  const ran = process.ran.map(([path, line]) => h("div", h("div", h("code.dim", path)), h("pre.text", line)));
  if (process.execs > ran.length)
    ran.splice(-1, 0, h("p.dim", `${counted(process.execs - ran.length, "program")} left out`));
  return [
    facts([
      ["Command", process.command && [code(process.command), h("span.dim", " (out of the agent's wrapper)")]],
      [process.execs > 1 ? "Ran in turn" : "Ran", ran.length ? h("div.stack", ran) : "no program of its own"],
      ["Pid", process.pid],
      ["Parent", parent && link("processes", { at: parent.id }, `${parent.program}, pid ${parent.pid}`)],
      ["Time", `from ${seconds(process.start_us)}${process.end_us == null ? "" : ` to ${seconds(process.end_us)}`}`],
      ["End", processEnd(process)],
      ["Findings", process.rules.size > 0 && h("div.row", [...process.rules].map(ruleBadge))],
    ]),
    h(
      "p.small.screen",
      link(
        "events",
        { process: process.id },
        process.children.length ? "Its events, and those of all that it started" : "Its events",
      ),
    ),
  ];
}

// The badges of a process's row, each as a tone and words.
function processMarks(process) {
  const title = processTitle(process);
  // A program chooses its own argv[0], so name the binary where that could mislead.
  const named = title.split(" ")[0].split("/").at(-1);
  const disguised = !process.command && process.execs > 0 && !(named && process.program.startsWith(named));
  return [
    disguised && ["plain", process.program],
    process.execs > 1 && ["plain", `${process.execs} programs in turn`],
    process.rules.size > 0 && ["bad", counted(process.rules.size, "finding")],
    !process.works && ["plain", "housekeeping"],
  ].filter(Boolean);
}

// All the words of a process's row, and of what it opens to.
const processWords = (process) => [
  process.command && "tool call",
  processTitle(process),
  processMarks(process).map(([, words]) => words),
  [processEnd(process), number(process.events), process.ran, process.program, `pid ${process.pid}`],
  [...process.rules].map((index) => data.rules[index].id),
];

function processRow({ process, depth, context }, target) {
  const share = (time) => `${(100 * time) / Math.max(1, data.end_us)}%`;
  const span = (process.end_us ?? data.end_us) - process.start_us;
  const summary = [
    h(
      "span.branch",
      h("span.guides", { style: { width: `${Math.min(depth, 16)}rem` } }),
      h(
        "span.words",
        process.command && badge("plain", "tool call"),
        code(processTitle(process)),
        processMarks(process).map((mark) => badge(...mark)),
      ),
    ),
    h(`span.number${process.status === 0 ? ".dim" : ""}`, processEnd(process)),
    h("span.number.dim", number(process.events)),
    h(
      "span.life",
      h(process.rules.size ? "span.bad" : "span.plain", {
        style: { left: share(process.start_us), width: share(span) },
      }),
    ),
  ];
  return fold(
    `process ${process.id}`,
    `${target ? ".target" : ""}${context ? ".context" : ""}`,
    summary,
    () => processDetails(process),
    target,
  );
}

function processesView(query) {
  const [results, target] = [h("div.stack"), processById.get(Number(query.at))];
  const all = [];
  descend(
    [...processById.values()].filter((it) => !processById.has(it.parent)),
    (process, depth) => all.push({ process, depth }),
  );
  const isChore = (process) => !process.works && !process.rules.size && process !== target;
  const chores = all.filter((it) => isChore(it.process)).length;
  const draw = () => {
    const matches = matcher(query.q);
    const found = all.map((it) => it.process).filter((it) => !query.q || matches(processWords(it)));
    const wanted = new Set(found.filter((it) => query.chores || !isChore(it)));
    const shown = new Set();
    for (let it of wanted) for (; it && !shown.has(it); it = processById.get(it.parent)) shown.add(it);
    const rows = all.filter((it) => shown.has(it.process)).map((it) => ({ ...it, context: !wanted.has(it.process) }));
    const heading = h(
      "div.heading",
      h("span", "Command"),
      h("span.number", "End"),
      h("span.number", "Events"),
      h("span.axis", h("span", "0 s"), h("span", seconds(data.end_us))),
    );
    const list = h("div.list.tree");
    const from = rows.findIndex((it) => it.process === target);
    const hidden = found.filter((it) => !shown.has(it)).length;
    fill(
      results,
      rows.length
        ? paged("processes", rows, (row) => processRow(row, row.process === target), list, {
            frame: h("div.card.list.tree", heading, list),
            from,
          })
        : nothing("No process in view matches."),
      hidden > 0 &&
        h("p.dim.small", `Folded away as the agent's own housekeeping: ${counted(hidden, "process", "processes")}.`),
    );
  };
  draw();
  const unfold = (on) => {
    remember(query, "chores", on ? "1" : "");
    draw();
  };
  return section(
    "Processes",
    h("p.dim", "Each stands under the one that started it. Open one for its whole command and its events."),
    gapWarning("events"),
    data.processes.left_out > 0 &&
      note(
        "plain",
        `Not on this page, nor searched: ${counted(data.processes.left_out, "later process", "later processes")} that no finding cites. `,
        code("deed show"),
        " lists them.",
      ),
    h(
      "div.tools",
      search(query, "Search commands, pids and rules", draw),
      chores > 0 && toggle("Housekeeping", number(chores), Boolean(query.chores), unfold),
    ),
    results,
  );
}
