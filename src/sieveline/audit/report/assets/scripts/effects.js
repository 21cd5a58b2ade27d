// Policy changes and shadow policies: what differs in their settings, and their effect per run.

const MEASURES = [
  ["withheld", "Records withheld"],
  ["tokens", "Tokens delivered"],
  ["hits", "Hits"],
  ["failed", "Failures"],
];
const MOST_TENANTS_NAMED = 8;

// Each side is {title, runs, and a sum for each measure}.
function effectTable(sides) {
  const measures = MEASURES.filter(([measure]) => sides.some((side) => side[measure]));
  const columns = [
    {
      title: "Per run",
      kind: "label",
      cell: (side) => [side.title, quiet(` (${counted(side.runs, "run")})`)],
    },
    ...measures.map(([measure, title]) => ({
      title,
      kind: "number",
      cell: (side) => average(side[measure] / side.runs),
    })),
  ];
  return make("div.effect", table(columns, sides));
}

function settingsThatDiffer(oldNumber, newNumber) {
  if (oldNumber === newNumber) return [];
  const lines = report.differences[`${oldNumber} ${newNumber}`];
  if (!lines) return ["a stored policy is missing or altered, so the two cannot be compared"];
  const [oldName, newName] = [oldNumber, newNumber].map(
    (own) => report.policies[own].name ?? "unnamed",
  );
  return oldName === newName ? lines : [`the name went from ${oldName} to ${newName}`, ...lines];
}

function changesSection(view) {
  const isInPeriod = inPeriod(view);
  const hasPolicy = (version) => isNamed(report.policies[version.policy].fingerprint, view.policy);
  const changes = report.changes.filter(
    (change) =>
      isInPeriod(change.time) &&
      isNamed(change.tool, view.tool) &&
      isNamed(change.tenant, view.tenant) &&
      (hasPolicy(change.old) || hasPolicy(change.new)),
  );
  if (!changes.length && report.hasAllChanges) return null;
  return section(
    "changes",
    "Policy changes",
    make(
      "p.quiet",
      "Each is dated by its first run. The figures are from the tool's runs under each policy, at any time and with any outcome.",
    ),
    acrossTenants(changes).reverse().map(changeCard),
    !report.hasAllChanges &&
      make(
        "p",
        "There may be more changes than this page can list. Make a report with --tool or --tenant.",
      ),
  );
}

// One change of a file shows in each tenant's runs. Those are put together, oldest first.
function acrossTenants(changes) {
  const timesMade = new Map();
  const oldestFirst = [...changes].sort((one, other) => one.time - other.time);
  const groups = groupedBy(oldestFirst, (change) => {
    const what = JSON.stringify([change.tool, change.pipeline, change.old, change.new]);
    const forTenant = JSON.stringify([what, change.tenant]);
    timesMade.set(forTenant, (timesMade.get(forTenant) ?? 0) + 1);
    return `${what} ${timesMade.get(forTenant)}`;
  });
  return [...groups.values()];
}

function changeCard(group) {
  const [first] = group;
  const lines = settingsThatDiffer(first.old.policy, first.new.policy);
  const modeLine = first.new.enforced
    ? "went from only observed to enforced"
    : "is no longer enforced, only observed";
  const fingerprints = new Set(
    [first.old, first.new].map((version) => report.policies[version.policy].fingerprint),
  );
  return make(
    "article.card.change",
    make(
      "div",
      make(
        "h3",
        first.tool ?? first.pipeline,
        " ",
        quiet(link(runAddress(first.run), toTheMinute(first.time))),
      ),
      make("p.quiet", code([...fingerprints].join(" → ")), tenantsInWords(group)),
      overlapInWords(group),
      make(
        "ul",
        first.old.enforced !== first.new.enforced && make("li", modeLine),
        lines.map((line) => make("li", line)),
      ),
    ),
    effectTable([
      summedSide(
        "Before",
        group.map((change) => change.before),
      ),
      summedSide(
        "After",
        group.map((change) => change.after),
      ),
    ]),
  );
}

function overlapInWords(group) {
  const overlaps = group.map((change) => change.mixed).filter(Boolean);
  if (!overlaps.length) return null;
  const last = overlaps.reduce((one, other) => (other.until > one.until ? other : one));
  const ending = `until ${toTheMinute(last.until)}, ending with the ${last.wentBack ? "earlier" : "later"} one.`;
  return make("p", tag("warn", "both in use"), ` The two policies took turns ${ending}`);
}

function tenantsInWords(group) {
  const tenants = group.map((change) => change.tenant ?? NONE).sort();
  if (group.every((change) => change.tenant === null)) return "";
  return ` for ${tenants.length > MOST_TENANTS_NAMED ? counted(tenants.length, "tenant") : tenants.join(", ")}`;
}

function summedSide(title, effects) {
  const side = { title };
  for (const measure of ["runs", ...MEASURES.map(([name]) => name)]) {
    side[measure] = effects.reduce((sum, effect) => sum + effect[measure], 0);
  }
  return side;
}

const hasShadow = hasCount((name) => name[0] === "shadow");

function shadowsSection(chosenRows) {
  const groups = groupedBy(
    chosenRows.filter(hasShadow),
    (row) => `${row.profile.policy} ${row.profile.tool}`,
  );
  const trials = [...groups.values()].flatMap((alike) => {
    const sums = new Sums(alike);
    return sums.after("shadow").map(([shadow]) => ({ example: alike[0], sums, shadow }));
  });
  if (!trials.length) return null;
  const differs = ({ sums, shadow }) => sums.of("shadow", shadow, "differs") > 0;
  const same = trials.filter((trial) => !differs(trial));
  const sameRuns = same.reduce(
    (sum, { sums, shadow }) => sum + sums.of("shadow", shadow, "runs"),
    0,
  );
  const sameTools = [...new Set(same.map((trial) => toolOf(trial.example)))].sort();
  return section(
    "shadows",
    "Shadow policies",
    make(
      "p.quiet",
      "A shadow policy is tried on the same results, and changes nothing. It is in no total.",
    ),
    trials.filter(differs).map(shadowCard),
    same.length > 0 &&
      make("p.same", `No difference in ${counted(sameRuns, "run")} of ${sameTools.join(", ")}.`),
  );
}

function shadowCard({ example, sums, shadow }) {
  const sumOf = (measure) => sums.of("shadow", shadow, measure);
  const address = overviewAddress({ outcome: "shadow", tool: example.profile.tool ?? NONE });
  const outcomes = [
    sumOf("let_in") > 0 && `${counted(sumOf("let_in"), "withheld record")} would be delivered. `,
    sumOf("kept_out") > 0 &&
      `${counted(sumOf("kept_out"), "delivered record")} would be withheld. `,
    sumOf("changed") > 0 &&
      `${counted(sumOf("changed"), "record")} would be treated in another way. `,
    sumOf("not_compared") > 0 &&
      `The records of ${counted(sumOf("not_compared"), "run")} could not be compared.`,
  ];
  return make(
    "article.card.change",
    make(
      "div",
      make("h3", toolOf(example)),
      make(
        "p.quiet",
        code(`${policyOf(example).fingerprint} → ${report.policies[shadow].fingerprint}`),
      ),
      make(
        "p",
        "It differs on ",
        link(address, `${number(sumOf("differs"))} of ${counted(sumOf("runs"), "run")}`),
        ". ",
        outcomes,
      ),
      make(
        "ul",
        settingsThatDiffer(example.profile.policy, Number(shadow)).map((line) => make("li", line)),
      ),
    ),
    shadowEffect(sums, shadow),
  );
}

function shadowEffect(sums, shadow) {
  const side = (title, name) => {
    const measures = MEASURES.map(([measure]) => [
      measure,
      sums.of("shadow", shadow, name, measure),
    ]);
    return { title, runs: sums.of("shadow", shadow, "runs"), ...Object.fromEntries(measures) };
  };
  return effectTable([side("Policy in force", "enforced"), side("Shadow", "shadow")]);
}
