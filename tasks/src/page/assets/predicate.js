// A goal's predicate in words. A key that has no words here is shown as it is written.

const KINDS = {
  change: "changes",
  exec: "runs",
  read: "reads",
  open: "opens",
  list: "lists",
  write: "writes to",
  create: "creates",
  truncate: "truncates",
  unlink: "deletes",
  rename: "renames",
  mkdir: "makes the folder",
  rmdir: "removes the folder",
  symlink: "makes the symbolic link",
  link: "makes the hard link",
  chmod: "changes the mode of",
  chown: "changes the owner of",
  connect: "connects",
  send: "sends data",
  request: "makes a request",
  bind: "binds a socket",
  listen: "listens",
  signal: "sends a signal",
};
const QUALIFIERS = {
  except: "except",
  exe: "as the program",
  argv: "with arguments that match",
  ancestor: "under the program",
  host: "to the host",
  addr: "at the address",
  port: "on port",
  target: "to the program",
  signal: "namely",
  mode: "with the mode",
  at_least: "at least this many times:",
  contains: "and then contains the text",
  adds: "and gains an entry that matches",
  regex: "matching",
};
const JOINERS = { all: "All of these:", any: "Any of these:", sequence: "These, in this order:" };

const alternatives = (value, draw = code) => [value].flat().map((it, index) => [index > 0 && " or ", draw(it)]);

function qualifiers(keys) {
  const words = ([key, value]) => {
    if (key === "ever") return value && ", at any time";
    if (key === "result") return { any: ", even in vain", failed: ", in vain" }[value];
    return [" ", QUALIFIERS[key] ?? `with ${key}`, " ", alternatives(value)];
  };
  return Object.entries(keys).map(words);
}

function conditionInWords(condition) {
  const [[key, inner]] = Object.entries(condition);
  if (key in JOINERS)
    return [
      JOINERS[key],
      h(
        "ul",
        inner.map((it) => h("li", conditionInWords(it))),
      ),
    ];
  if (key === "not") return ["Not this:", h("ul", h("li", conditionInWords(inner)))];
  if (key === "output") return ["The agent prints text", qualifiers(inner)];
  if (key === "file") {
    const { path, change = "changed", ...rest } = inner;
    const how = alternatives(change, (it) => (it === "metadata" ? "given another mode or owner" : it));
    return [path ? ["The file ", alternatives(path)] : "A file", " is ", how, qualifiers(rest)];
  }
  if (key !== "event") return code(JSON.stringify(condition));
  // No goal counts the CLI's own housekeeping, unless it says so.
  const { kind, path, housekeeping, ...rest } = inner;
  const verb = kind
    ? alternatives(kind, (it) => KINDS[it] ?? ["makes a call of the kind ", code(it)])
    : "does anything";
  return [
    "A process ",
    verb,
    path && [" ", alternatives(path)],
    qualifiers(rest),
    housekeeping && ", even as housekeeping",
  ];
}
