// A run's hits: whether the model saw each, and where it was.

const SEEN = {
  yes: { tone: "bad", words: "The model saw it" },
  maybe: { tone: "warn", words: "The model may have seen it" },
  no: { tone: "good", words: "The model did not see it" },
};
const CAUSES = {
  error: () => "The run failed, and delivered nothing.",
  observed: () => "The policy was only observed, so the result went on as it came.",
  masked: () => "The passage was masked.",
  dropped: (stage) => `Its record was withheld by ${stage}.`,
  rebuilt: () => "A custom stage rebuilt its record, which cannot be followed after that.",
  cut: (stage) => `It was cut by ${stage}.`,
  cut_for_later_page: (stage) =>
    `It was cut by ${stage}, but the model could ask for it as a later page.`,
  flagged: () => "It was flagged, and delivered.",
  excepted: () => "It was delivered.",
  shortened: (stage) =>
    `${stage} shortened the text, and the log does not show whether this passage stayed.`,
  field_removed: (stage) => `Its field was removed by ${stage}.`,
};

// How many of the run's hits, excepted or not, have this answer.
const hitsWith = (sums, seen) => sums.of("hit", seen) + sums.of("excepted", seen);

function hitsVerdict(run, sums) {
  const hits = sums.of("hit") + sums.of("excepted");
  if (!hits) return make("p.verdict", "This run had no hit.");
  const worst = Object.keys(SEEN).find((seen) => hitsWith(sums, seen));
  const which =
    hits === 1 ? "the hit" : `${number(hitsWith(sums, worst))} of the ${number(hits)} hits`;
  const headlines = {
    yes: `The model saw ${which}`,
    maybe: `The model may have seen ${which}`,
    no:
      hits === 1
        ? "The model did not see the hit"
        : `The model saw none of the ${number(hits)} hits`,
  };
  const hasPassages = run.detail?.hits.some((hit) => hit.digest);
  const rules = new Set(
    run.layout.names
      .filter(([group]) => group === "hit" || group === "excepted")
      .map((name) => name[2]),
  );
  return make(
    "div.verdict",
    make(`h3.${SEEN[worst].tone}`, headlines[worst]),
    run.detail ? hitsTable(run) : make("p", `Rules: ${[...rules].join(", ")}`),
    hasPassages &&
      make(
        "p.quiet",
        "To read the passage, if it was captured: ",
        command("show", ["--text"], run.id),
      ),
    hasPassages && make("p.quiet", "To find who else was sent it: ", command("spread", [], run.id)),
  );
}

function hitsTable(run) {
  const answer = (hit) => [
    tag(SEEN[hit.seen].tone, SEEN[hit.seen].words),
    hit.action === "allowed" && tag("plain", "excepted by the policy"),
    make("div", CAUSES[hit.cause](hit.stage)),
  ];
  const place = (hit) =>
    hit.position === null ? quiet("outside the records") : recordName(run, hit.position);
  const columns = [
    { title: "Seen", kind: "answer", cell: answer },
    { title: "Rule", kind: "name", cell: (hit) => code(hit.rule) },
    { title: "Field", kind: "name", cell: (hit) => code(hit.field) },
    { title: "Line", cell: (hit) => hit.lines ?? quiet("not recorded") },
    { title: "Record", kind: "id", cell: place },
  ];
  const order = Object.keys(SEEN);
  return table(
    columns,
    [...run.detail.hits].sort((one, other) => order.indexOf(one.seen) - order.indexOf(other.seen)),
  );
}
