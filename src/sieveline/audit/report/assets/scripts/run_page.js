// One run: whether the model saw each hit, who was served, what was cut, and each record's fate.

function runPage(run) {
  const sums = new Sums([run]);
  return make(
    "article.run",
    make("h2", toolOf(run), " ", quiet(toTheSecond(run.time))),
    make("p.tags", stateTags(run)),
    hitsVerdict(run, sums),
    !run.detail && withoutDetail(run),
    make(
      "div.columns",
      make("div", make("h3", "Who was served"), whoWasServed(run)),
      make("div", make("h3", "The run"), runFacts(run)),
    ),
    make("h3", "What was withheld, cut or left out"),
    make(
      "ul.omissions",
      omissionsOf(run, sums).map((line) => make("li", line)),
    ),
    run.detail?.fates.length > 0 &&
      run.profile.kind !== "refusal" && [
        make("h3", "Records"),
        table(RECORD_COLUMNS, recordsOf(run)),
      ],
    run.shadowRun && shadowPart(run, sums),
  );
}

function stateTags(run) {
  const { kind, error, enforced, tool_error: isToolError } = run.profile;
  return [
    run.detail?.altered && tag("bad", "entry altered"),
    error !== null && tag("bad", `failed: ${error}`),
    isToolError && tag("warn", "the tool reported an error"),
    !enforced && tag("warn", "only observed"),
    KINDS[kind] && tag("plain", KINDS[kind]),
  ];
}

function withoutDetail(run) {
  return make(
    "p.notice",
    make("b", "This run has no detail in this page. "),
    "Its records, and the field and line of any hit, are in the log: ",
    command("show", [], run.id),
  );
}

const searchLink = (text) => text && link(searchAddress(text), code(text));

function whoWasServed(run) {
  const { agent, call, service, host, bound } = run.detail ?? {};
  return facts([
    ["User", searchLink(run.user) || quiet(run.profile.erased ? "erased" : "not recorded")],
    ["Tenant", run.profile.tenant],
    ["Session", searchLink(run.session)],
    ["Agent", agent],
    ["Tool call", call && code(call)],
    ["Service", [service, host].filter(Boolean).join(" on ")],
    ["Also bound", bound && code(bound)],
  ]);
}

function runFacts(run) {
  const tokens = run.detail?.tokens.map(number).join(" → ");
  const pages = runs.filter((other) => other.afterRun === run.id);
  const runLink = (id) => make("div", link(runAddress(id), code(id)));
  return facts([
    ["Run", code(run.id)],
    ["Trace", searchLink(run.trace)],
    ["Policy", policyInWords(policyOf(run))],
    ["Tokens", tokens && [tokens, !run.profile.enforced && ", had it been enforced"]],
    ["Continues", run.afterRun && runLink(run.afterRun)],
    ["Next page", pages.length > 0 && pages.map((page) => runLink(page.id))],
    ["Log entry", code(run.detail?.checkpoint ?? `${run.log}:${run.entry}`)],
  ]);
}

function omissionsOf(run, sums) {
  const { kind, enforced } = run.profile;
  if (kind === "refusal")
    return [
      "The tool was not called, since its arguments held a mark that stood for text that the model was not shown.",
    ];
  const ofAll = `of ${counted(sums.of("records"), "record")}`;
  const lines = [
    ...sums
      .after("withheld")
      .map(
        ([reason, records]) => `${number(records)} ${ofAll} withheld: ${reasonInWords(reason)}.`,
      ),
    ...sums
      .after("changed")
      .map(([change, records]) => `${number(records)} ${ofAll} changed: ${changeInWords(change)}.`),
    ...(run.detail?.omissions ?? []).map((line) =>
      enforced ? line : `Only had it been enforced: ${line}`,
    ),
  ];
  const hasOtherMasks = run.detail?.hits.some(
    (hit) => hit.cause === "masked" && (hit.position === null || kind !== "result"),
  );
  if (hasOtherMasks) lines.push("A passage was masked, as the hits above show.");
  if (kind === "page")
    lines.push("This is a later page of another run, whose totals count its records.");
  return lines.length
    ? lines
    : [run.detail ? "No record was withheld, and no cut was recorded." : "No record was withheld."];
}

function shadowPart(run, sums) {
  const [[shadow]] = sums.after("shadow");
  const { records = [], note, altered } = run.detail?.shadow ?? {};
  const fateCell = (fateNumber) => {
    const fate = report.fates[fateNumber];
    return [tag(FATE_TONES[fate.fate], FATES[fate.fate]), " ", fateInWords(fate)];
  };
  const columns = [
    {
      title: "Record",
      kind: "id",
      cell: (record) =>
        record.id === null ? quiet(`position ${record.position}`) : code(record.id),
    },
    { title: "Policy in force", cell: (record) => fateCell(record.enforced) },
    { title: "Shadow", cell: (record) => fateCell(record.shadow) },
  ];
  return make(
    "div.shadow",
    make("h3", "What the shadow policy would have done ", altered && tag("bad", "entry altered")),
    make(
      "p.quiet",
      `${policyInWords(report.policies[shadow])}, as run `,
      code(run.shadowRun),
      ". The model saw nothing of it.",
    ),
    shadowEffect(sums, shadow),
    note && make("p", `The records cannot be compared: ${note}.`),
    records.length > 0 && table(columns, records),
  );
}
