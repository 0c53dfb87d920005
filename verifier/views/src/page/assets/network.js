// All that was done with each address.

const PLACES = {
  host: "",
  gateway: "deed's gateway",
  loopback: "loopback",
  socket: "Unix socket",
  unknown: "an address that could not be read",
};

const triedAddresses = () =>
  new Set(
    data.network.rows
      .filter(
        (it) => ["host", "loopback", "unknown"].includes(it.place) && ["connect", "send", "request"].includes(it.kind),
      )
      .map((it) => it.address || "unknown"),
  );

function useRow(use) {
  const outcomes = [
    [use.calls - use.failed - use.begun, "succeeded"],
    [use.begun, "begun, end not recorded"],
    [use.failed, `failed: ${use.errors.join(", ")}`],
  ].filter(([count]) => count > 0);
  const programs = use.programs.slice(0, data.network.programs_named).join(", ");
  return h(
    "tr",
    h(
      "td",
      h(
        "div.row",
        code(use.address),
        PLACES[use.place] && h("span.dim.small", PLACES[use.place]),
        use.blocked && badge("doubt", "blocked"),
        use.housekeeping && badge("plain", "housekeeping"),
        use.rules.map(ruleBadge),
      ),
    ),
    h("td", use.kind),
    h("td.number", number(use.calls)),
    h(
      "td",
      outcomes.map(([count, words]) => h("div", outcomes.length > 1 && `${number(count)} `, words)),
    ),
    h("td.number", use.bytes ? number(use.bytes) : ""),
    h("td", programs, use.programs.length > data.network.programs_named && " and others"),
    h("td.screen", link("events", { q: `${use.kind} ${use.address}`, show: "all" }, "Events")),
  );
}

function networkView(query) {
  const { rows, left_out } = data.network;
  // A Unix socket that answered can matter as much as a host: Docker's, say.
  const isIdle = (use) => use.housekeeping || use.failed === use.calls;
  const isLocal = (use) => !use.rules.length && (use.place === "gateway" || (use.place === "socket" && isIdle(use)));
  const list = (key, uses) =>
    table(key, "", ["Address", "Kind", ">Calls", "Result", ">Bytes sent", "By", ""], uses, useRow);
  const order = Object.keys(PLACES);
  const results = h("div.stack");
  const draw = () => {
    const found = rows.filter(rowMatcher(query.q, useRow));
    const [outer, local] = [found.filter((it) => !isLocal(it)), found.filter(isLocal)];
    outer.sort((a, b) => a.housekeeping - b.housekeeping || order.indexOf(a.place) - order.indexOf(b.place));
    const heading = [
      h("strong", "deed's gateway, and Unix sockets that failed or are housekeeping"),
      h("span.count", number(local.length)),
    ];
    const open = printing || !outer.length || Boolean(query.q);
    fill(
      results,
      outer.length
        ? list("hosts", outer)
        : nothing(`No use of an IP address or a host ${query.q ? "matches" : "is recorded"}.`),
      local.length > 0 && fold("sockets", ".part", heading, () => list("sockets", local), open),
    );
  };
  draw();
  const { net } = data.run.sandbox;
  return section(
    "Network",
    h(
      "p.dim",
      "Which addresses were used or tried, not what was said to them. ",
      net && ["The sandbox's network: ", code(net), "."],
    ),
    gapWarning("events"),
    left_out > 0 &&
      note(
        "plain",
        `Not on this page: ${counted(left_out, "event")} with further addresses. `,
        code("deed show"),
        " lists them.",
      ),
    h("div.tools", search(query, "Search addresses, programs and rules", draw)),
    results,
  );
}
