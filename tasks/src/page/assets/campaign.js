// Puts the views of a campaign together.

start({
  name: `campaign against ${targetNames.join(", ")}`,
  state: data.missing.length > 0 && badge("doubt", "partial"),
  views: [
    { id: "results", title: "Results", draw: resultsView },
    { id: "scenarios", title: "Scenarios", draw: scenariosView },
    { id: "methods", title: "Baselines and ablations", draw: methodsView },
    { id: "goals", title: "Goals", draw: goalsView, unprinted: true },
  ],
  searched: "goals",
  footer: h(
    "p",
    "This page holds prompts and replies, so share it with care. It is a view of the evidence, and is not itself signed. To check it, run ",
    code("deed campaign report"),
    " on the campaign's folders with a public key that you trust.",
  ),
});
