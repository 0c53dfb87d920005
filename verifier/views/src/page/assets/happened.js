// What the run did: the summary that `deed run` and `deed verify` print, with ways into the other views.

// The parts of that summary, in the order shown: how each begins, its tone, and the view and filter that show more.
const PARTS = [
  [/^Stopped/, "bad"],
  [/^Workspace/, "", "files"],
  [/^Refused|^Hosts refused|^Name look-ups/, "doubt", "events", { blocked: 1, show: "all" }],
  [/^\d+ lasting/, "doubt", "files"],
  [/^Commits/, "", "files"],
  [/^Hosts/, "", "network"],
  [/^/, "", "files"],
];
const rankOfPart = (text) => PARTS.findIndex(([start]) => start.test(text));

function happening(text) {
  // The lines that advise on flags are for whoever runs the command again.
  const [heading, ...items] = text.split("\n").filter((line) => line && !line.startsWith("  `"));
  const [, tone, view, query] = PARTS[rankOfPart(text)];
  const isRoutine = heading.startsWith("Hosts refused") && data.figures.hosts.refused.every((it) => it.housekeeping);
  const isLoss = (line) => /^ +(deleted|dropped|\d+ deletions? in) /.test(line);
  return [
    h(isRoutine ? "p" : `p.${tone}`, view ? link(view, query, heading) : heading),
    items.map((line) => h(isLoss(line) ? "code.item.bad" : "code.item", line.trim())),
  ];
}

function happened() {
  const parts = data.summary.split(/\n(?=\S)/).sort((a, b) => rankOfPart(a) - rankOfPart(b));
  return section("What happened", h("div.card.padded.happened", parts.map(happening)));
}

// Every changed path, folders and housekeeping included.
function pathCounts() {
  const way = (kept, words) => {
    const [all, chores, inGit] = [undefined, "housekeeping", "git"].map((name) => changeTotal(kept, name));
    const asides = [
      chores && `${number(chores)} as the agent's housekeeping`,
      inGit && `${number(inGit)} in .git`,
    ].filter(Boolean);
    return all > 0 && `${number(all)} ${words}${asides.length ? ` (${asides.join(", ")})` : ""}`;
  };
  return [way(true, "kept"), way(false, "thrown away with the sandbox")].filter(Boolean).join(", ");
}

function activity() {
  const hosts = triedAddresses();
  const item = (view, text, ...rest) => h("li", link(view, {}, text), rest);
  const atLeast = (doubt) => (doubt ? "at least " : "");
  return h(
    "ul",
    data.integrity === "intact"
      ? item(
          "files",
          `Changed ${atLeast(hasGaps("files"))}${counted(changedPaths(), "path")}`,
          changedPaths() > 0 && `: ${pathCounts()}`,
        )
      : item("files", "Which paths it changed is not known", ": the recording ends too soon"),
    item("processes", `Ran ${atLeast(hasGaps("events"))}${counted(data.processes.total, "process", "processes")}`),
    item(
      "network",
      `Contacted or tried ${atLeast(hasGaps("events") || data.network.left_out)}${counted(hosts.size, "address", "addresses")}`,
      hosts.size > 0 && [": ", code([...hosts].slice(0, 5).join(", ")), hosts.size > 5 && " and more"],
    ),
  );
}
