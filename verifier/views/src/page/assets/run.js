// Puts the views of one recording together.

const runViews = () => [
  { id: "summary", title: "Summary", draw: summaryView },
  { id: "processes", title: "Processes", count: data.processes.total, draw: processesView },
  { id: "events", title: "Timeline", count: data.events.total, draw: eventsView, unprinted: true },
  { id: "files", title: "Files", count: data.integrity === "intact" ? changedPaths() : null, draw: filesView },
  { id: "network", title: "Network", count: triedAddresses().size, draw: networkView },
  { id: "account", title: "Said against done", draw: accountView },
  { id: "printed", title: "Output", draw: printedView, unprinted: true },
];

start({
  name: data.file,
  state: badge(...headline()),
  views: data.status === "refused" ? [{ id: "summary", draw: refusedView }] : runViews(),
  searched: "events",
  footer: h(
    "p",
    "This page is a view of the evidence, and is not itself signed. To check it, run ",
    code("deed verify"),
    " on the recording with a public key that you trust",
    data.seal ? [". The seal is ", code(data.seal), "."] : ".",
  ),
});
