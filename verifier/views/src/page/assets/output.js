// What the command printed.

function printedView() {
  const { head, tail, left_out, terminal } = data.printed;
  const block = (text) => text && h("pre.card.padded", text);
  return section(
    "Output",
    h("p.dim", "What the command printed: its own word, which proves nothing."),
    gapWarning("output"),
    terminal &&
      note(
        "plain",
        "It was written for a terminal, whose control codes are shown here as text. ",
        code("deed replay"),
        " plays it.",
      ),
    block(head) ||
      (data.run.content ? nothing("No output is recorded.") : empty("The run was recorded without its output.")),
    left_out > 0 && [
      note("plain", `Left out here: ${counted(left_out, "byte")}. `, code("deed replay"), " plays them all."),
      block(tail),
    ],
  );
}
