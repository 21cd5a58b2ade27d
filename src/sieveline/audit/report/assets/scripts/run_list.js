// Lists of runs, and what to say about those that have no detail in the page.

const RUNS_AT_FIRST = 10;
const MOST_RUNS_UNFOLDED = 200;
const SHORT_ID = 12; // digits, as the command line prints them

const runLinkOf = (run) => link(runAddress(run.id), code(run.id.slice(0, SHORT_ID)));
const servedInWords = (run) => [run.profile.tenant, run.user].filter(Boolean).join(" · ");

function runTable(listed, atATime) {
  const columns = [
    { title: "Time", kind: "time", cell: (run) => toTheSecond(run.time) },
    { title: "Run", kind: "time", cell: runLinkOf },
    { title: "Tool", kind: "name", cell: toolOf },
    listed.some(servedInWords) && { title: "For", kind: "name", cell: servedInWords },
    { title: "Outcome", kind: "tags", cell: runOutcome },
  ];
  return table(columns.filter(Boolean), listed, atATime);
}

function runOutcome(run) {
  const sums = new Sums([run]);
  const hitTag = (seen, words) =>
    sums.of("hit", seen) > 0 &&
    tag(SEEN[seen].tone, `${counted(sums.of("hit", seen), "hit")} ${words}`);
  return [
    run.profile.kind === "result" &&
      make("span", `${number(sums.of("withheld"))} of ${number(sums.of("records"))} withheld`),
    hitTag("yes", "seen"),
    hitTag("maybe", "maybe seen"),
    hitTag("no", "withheld"),
    stateTags(run),
    !run.detail && tag("plain", "no detail here"),
  ];
}

function runsSection(view, chosenRows) {
  const listed = chosenRows.filter((row) => row.id !== undefined);
  const detailed = listed.filter((run) => run.detail);
  const asking = listCommand(view);
  const toggle = link(
    addressWith({ records: view.records ? "" : "shown" }),
    view.records ? "Show only the list" : "Show their records",
  );
  return make(
    "section#runs",
    make("div.heading", make("h2", "Runs"), detailed.length > 0 && make("span.screen", toggle)),
    make("p#coverage.quiet", coverageInWords(chosenRows, listed, detailed)),
    view.records ? unfoldedRuns(detailed) : listed.length > 0 && runTable(listed, RUNS_AT_FIRST),
    asking && make("p#same-runs.quiet", "The same runs from the log: ", asking),
  );
}

function unfoldedRuns(detailed) {
  const limit = `These are the newest ${MOST_RUNS_UNFOLDED} of the ${number(detailed.length)} with detail. Narrow the report to see the others.`;
  return [
    detailed.length > MOST_RUNS_UNFOLDED && make("p.notice", limit),
    detailed.slice(0, MOST_RUNS_UNFOLDED).map(runPage),
  ];
}

function coverageInWords(chosenRows, listed, detailed) {
  const all = runsIn(chosenRows);
  if (detailed.length === all) return "Newest first. Each has its hits and records in this page.";
  const newestWithout = chosenRows.find((row) => !row.detail);
  const unlisted = all - listed.length;
  return [
    make(
      "b",
      `No detail in this page for ${number(all - detailed.length)} of these ${counted(all, "run")}, `,
    ),
    `the newest from ${toTheSecond(newestWithout.time)}. They are in every total, but their records are not here. `,
    "Detail is kept for the latest runs, and the latest with a hit or a failure. ",
    listed.length > detailed.length &&
      link(overviewAddress({ outcome: "no-detail", records: "" }), "List those without it."),
    unlisted > 0 &&
      ` The oldest ${number(unlisted)} are not listed either, and count as of the start of their hour.`,
  ];
}
