// The answer to a search: what was found, what could not be searched, and how to ask the log.

const MOST_RUNS_OPENED = 3;
const SIGHTING_COLUMNS = [
  { title: "Time", kind: "time", cell: (record) => toTheSecond(record.run.time) },
  { title: "Run", kind: "time", cell: (record) => runLinkOf(record.run) },
  { title: "Tool", kind: "name", cell: (record) => toolOf(record.run) },
  ...RECORD_COLUMNS,
];

function answer(found) {
  const { runKinds: kinds, possibleRuns, exact, possible, partial } = found;
  const named = new Set(kinds.flatMap((kind) => kind.runs));
  if (named.size === 1 && kinds[0].namesOneRun && !exact.length) return answerWithRun(found);
  const lost = "but had a secret removed";
  const groups = [
    recordGroup(exact, "with this id"),
    ...kinds.map((kind) =>
      runGroup(kind.runs, kind.label, kind.namesOneRun && runsWithHits(kind.runs)),
    ),
    recordGroup(possible, `whose id may be this, ${lost}`),
    runGroup(possibleRuns, `whose user or session may be this, ${lost}`),
    recordGroup(partial, "with an id that contains this"),
  ].filter(Boolean);
  return make(
    "div#answer",
    groups.length ? groups : make("h2", "Not found in this page"),
    limitsOf(found, groups.length > 0),
  );
}

function answerWithRun(found) {
  const [kind] = found.runKinds;
  return make(
    "div#answer",
    make("p.quiet", `Found 1 run ${kind.label}.`),
    runPage(kind.runs[0]),
    recordGroup(found.partial, "with an id that contains this"),
    !kind.isUnique && limitsOf(found, true),
  );
}

function recordGroup(records, label) {
  return (
    records.length > 0 &&
    make(
      "section.sightings",
      make("h2", `${counted(records.length, "record")} ${label}`),
      table(SIGHTING_COLUMNS, records),
    )
  );
}

function runGroup(listed, label, ...more) {
  return (
    listed.length > 0 &&
    make("section", make("h2", `${counted(listed.length, "run")} ${label}`), runTable(listed), more)
  );
}

// An alert's trace can hold many runs, and is about those that had a hit.
function runsWithHits(listed) {
  return listed.filter(OUTCOMES.get("hit").test).slice(0, MOST_RUNS_OPENED).map(runPage);
}

function limitsOf(found, hasAny) {
  const lead = hasAny ? "The log may hold more." : "That does not mean that the log lacks it.";
  return make(
    "section#limits",
    make("p", make("b", lead), " This page could not search:"),
    make(
      "ul",
      unsearched().map((text) => make("li", text)),
    ),
    make("p", "To ask the whole log:"),
    facts(commandsFor(found)),
  );
}

function unsearched() {
  const unlisted = runsIn(rows) - runs.length;
  const withoutDetail = runs.length - runsWithDetail.length;
  const hasCleanedIds = runsWithDetail.some((run) => run.detail.ids.some(isCleaned));
  const lacksIds = runsWithDetail.some(
    ({ detail }) => detail.ids.length < detail.fates.length || detail.ids.includes(null),
  );
  return [
    withoutDetail > 0 && `the records of ${counted(withoutDetail, "run")} with no detail here`,
    unlisted > 0 && `the oldest ${counted(unlisted, "run")}, which are only counted`,
    hasCleanedIds && "ids that had a secret removed, which only the audit's key can match",
    lacksIds && "records that have no id",
    report.profiles.some((profile) => profile.erased) && "users and sessions that were erased",
    !report.isWhole && "entries that could not be read",
    scopeInWords() && `runs outside its filters (${scopeInWords()})`,
    report.pruned && `what was pruned. ${report.pruned}`,
    "runs made after the report",
  ].filter(Boolean);
}

// The commands that fit what was found, or else whatever the text could be.
function commandsFor({ text, runKinds: kinds, exact, possible, partial }) {
  const digits = hexDigitsOf(text);
  const [, log, entry, hash] = ENTRY.exec(text.toLowerCase()) ?? [];
  if (log && hash)
    return [["As a checkpoint", command("verify", ["--checkpoint", `${log}:${entry}:${hash}`])]];
  const isUser = runs.some((run) => run.user === text);
  const isSession = runs.some((run) => run.session === text);
  const isRecord = exact.length + possible.length + partial.length > 0;
  const isRun = digits !== null && kinds.some((kind) => kind.namesOneRun);
  const isUnknown = !isUser && !isSession && !isRecord && !isRun;
  return [
    ["As a run or trace", (isRun || isUnknown) && digits !== null && command("show", [], digits)],
    ["As a record", (isRecord || isUnknown) && command("why", [], text)],
    ["As a user", (isUser || isUnknown) && command("list", ["--user", text])],
    ["As a session", (isSession || isUnknown) && command("list", ["--session", text])],
  ];
}
