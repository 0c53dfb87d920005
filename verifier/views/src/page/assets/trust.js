// How far the record can be trusted: who signed it, whether it is whole, and whether the agent agrees with it.

function signerTile() {
  if (!data.signer) return tile("bad", "Signer", "Not known", "No signature could be checked.");
  const [tone, answer] = !data.signer.trusted ? ["bad", "Not a trusted key"] : ["good", "Trusted key"];
  const altered = data.integrity === "altered";
  return tile(
    altered ? "plain" : tone,
    "Signer",
    altered ? "Signed only in part" : [answer, data.signer_name && `: ${data.signer_name}`],
    code(data.signer.fingerprint),
  );
}

const isStampedLate = data.timestamps?.seal?.late_by_seconds != null;

function timeTile() {
  const [start, seal] = data.attested;
  const [tone, answer] = isStampedLate ? ["doubt", "The seal was stamped late"] : ["good", "Attested"];
  return start && tile(tone, "Time", answer, h("p", `Started ${start}.`), seal && h("p", `Sealed by ${seal}.`));
}

function integrityTile() {
  const [tone, answer, detail] = {
    intact: ["good", "Intact and sealed", "Every byte is as it was signed."],
    incomplete: ["doubt", "Cut short", "It has no final seal. What is here is signed; the rest of the run is missing."],
    altered: ["bad", "Altered", "It is not what was signed."],
  }[data.integrity] ?? ["plain", "Not checked", "An untrusted key vouches for nothing."];
  return tile(tone, "Integrity", answer, detail);
}

function gapsTile() {
  if (data.gaps_total) {
    return tile(
      "doubt",
      "Gaps",
      counted(data.gaps_total, "gap"),
      "Something may have been missed. ",
      link("summary", { at: "gaps" }, "See what"),
    );
  }
  if (data.level !== "kernel") {
    return tile(
      "doubt",
      "Gaps",
      "File names taken on trust",
      "Some come from system calls, which the command could race. ",
      code("--accept-level"),
      " allowed that.",
    );
  }
  return tile(
    "good",
    "Gaps",
    "None",
    "The recorder lost nothing of ",
    link("summary", { at: "limits" }, "what it covers"),
    ".",
  );
}

function accountTile() {
  const [tone, answer, detail] = accountInShort();
  return tile(
    tone,
    "Said against done",
    answer,
    detail,
    " ",
    data.account.calls && link("account", {}, "Compare"),
    firstDispute(),
  );
}

const hasGaps = (witness) =>
  data.integrity !== "intact" || data.gaps_total > data.gaps.length || data.gaps.some((gap) => gap.witness === witness);

// Stands over a list that a gap in this witness could have shortened.
function gapWarning(witness) {
  const cause = isCutShort ? "The recording was cut short" : "The recording has gaps";
  return (
    hasGaps(witness) &&
    note("doubt", `${cause}, so this may not be all. `, link("summary", { at: "gaps" }, "See the gaps"))
  );
}

// Stands in place of an empty list.
const nothing = (words) =>
  empty(words, isCutShort && " The recording was cut short, so that does not mean there was none.");
