// The columns that say what became of a record.

const FATE_TONES = { delivered: "good", dropped: "warn", unknown: "plain" };

function recordName(run, position) {
  const id = run.detail.ids[position] ?? null;
  return id === null ? quiet(`no id, position ${position}`) : code(id);
}

function fateInWords({ stage, reason, changes }) {
  const cause = reason && reasonInWords(reason) + (stage ? ` (${stage})` : "");
  return [cause, ...changes.map(changeInWords)].filter(Boolean).join("; ");
}

function recordOutcome(record) {
  return [fateTag(record), record.run.detail.altered && tag("bad", "entry altered")];
}

// A record that had a hit is never shown as plainly delivered.
function fateTag({ run, position, fate }) {
  const hits = run.detail.hits.filter((hit) => hit.position === position);
  const worst = Object.keys(SEEN).find((seen) => hits.some((hit) => hit.seen === seen));
  if (!worst || fate.fate !== "delivered") return tag(FATE_TONES[fate.fate], FATES[fate.fate]);
  if (worst === "no") return tag("warn", "delivered without its hit");
  return tag(
    SEEN[worst].tone,
    worst === "yes" ? "delivered with a hit" : "delivered, maybe with a hit",
  );
}

function recordReason({ run, fate, duplicateOf }) {
  const words = fateInWords(fate);
  const isOnlyObserved = words && !run.profile.enforced && fate.fate === "delivered";
  return [
    isOnlyObserved && "had it been enforced: ",
    words,
    duplicateOf !== undefined && [" of ", recordName(run, duplicateOf)],
  ];
}

const RECORD_COLUMNS = [
  { title: "Record", kind: "id", cell: (record) => recordName(record.run, record.position) },
  { title: "Outcome", kind: "outcome", cell: recordOutcome },
  { title: "Why", kind: "name", cell: recordReason },
];
