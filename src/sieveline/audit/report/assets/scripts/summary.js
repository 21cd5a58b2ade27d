// The first screen: what was withheld and why, and what became of the hits.

function summary(sums) {
  return make("section#summary", withheldCard(sums), make("div", hitsCard(sums), tokensCard(sums)));
}

const total = (id, value) => make(`span#total-${id}`, number(value));

function withheldCard(sums) {
  const withheld = sums.of("withheld");
  const runCount = sums.of("runs");
  const reasons = sums
    .after("withheld")
    .map(([reason, records]) =>
      make(
        "li",
        make("span", capitalized(reasonInWords(reason))),
        shareBar(records / withheld),
        make("b", number(records)),
      ),
    );
  return make(
    "div#withheld.card",
    make(
      "h2",
      total("withheld", withheld),
      " of ",
      total("records", sums.of("records")),
      " records withheld from the model",
    ),
    make(
      "p.quiet",
      "In ",
      total("runs", runCount),
      runCount === 1 ? " run. " : " runs. ",
      MEANINGS.run,
    ),
    reasons.length > 0 && make("ul.reasons", reasons),
    sums.of("tokens", "paged") > 0 &&
      make("p.quiet", "Some of what the budget cut was then delivered as later pages."),
    sums.of("changed") > 0 && changedRecords(sums),
  );
}

function changedRecords(sums) {
  const changes = sums
    .after("changed")
    .map(([change, records]) =>
      make(
        "li",
        make("span", capitalized(changeInWords(change))),
        make("span"),
        make("b", number(records)),
      ),
    );
  return [make("h3", "Delivered, but changed"), make("ul.reasons", changes)];
}

function hitsCard(sums) {
  const hits = sums.of("hit");
  const seen = sums.of("hit", "yes");
  const maybe = sums.of("hit", "maybe");
  const excepted = sums.of("excepted");
  const outcomeLink = (outcome, text) => link(overviewAddress({ outcome }), text);
  return make(
    "div#hits.card",
    make("h2", total("hits", hits), hits === 1 ? " hit" : " hits"),
    make("p.quiet", MEANINGS.hit),
    make(
      "p.tags",
      seen > 0 && tag("bad", outcomeLink("seen", `The model saw ${number(seen)}`)),
      maybe > 0 && tag("warn", outcomeLink("seen", `The model may have seen ${number(maybe)}`)),
      hits > seen + maybe &&
        tag("good", outcomeLink("hit", `${number(hits - seen - maybe)} withheld`)),
      excepted > 0 &&
        tag("plain", outcomeLink("excepted", `${number(excepted)} more excepted by the policy`)),
    ),
    hits > 0 && make("p#rules.quiet", "By rule: ", rulesInWords(sums)),
  );
}

function rulesInWords(sums) {
  const rules = new Set(
    sums.after("hit").flatMap(([seen]) => sums.after("hit", seen).map(([rule]) => rule)),
  );
  const hitsOf = (rule) =>
    sums.of("hit", "yes", rule) + sums.of("hit", "maybe", rule) + sums.of("hit", "no", rule);
  const ranked = [...rules].sort((one, other) => hitsOf(other) - hitsOf(one));
  return ranked.map((rule) => `${rule} ${number(hitsOf(rule))}`).join(", ");
}

function tokensCard(sums) {
  const saved = sums.tokensSaved;
  const received = sums.of("tokens", "received");
  const paged = sums.of("tokens", "paged");
  if (!received && !paged) return null;
  const share =
    received > 0 &&
    `${Math.round((100 * saved) / received)}% of the ${number(received)} that tools returned.`;
  return make(
    "div#tokens.card",
    make("h2", total("saved", saved), " tokens saved"),
    make(
      "p.quiet",
      saved < 0 ? "Notices and marks added more than was removed." : share,
      paged > 0 && ` That is after ${number(paged)} were delivered as later pages.`,
    ),
  );
}

function toolsSection(chosenRows) {
  const byTool = groupedBy(chosenRows, (row) => row.profile.tool ?? NONE);
  if (byTool.size < 2) return null;
  const tools = [...byTool].map(([name, own]) => ({ name, sums: new Sums(own) }));
  tools.sort((one, other) => other.sums.of("runs") - one.sums.of("runs"));
  const columns = [
    {
      title: "Tool",
      kind: "name",
      cell: (tool) => link(overviewAddress({ tool: tool.name }), tool.name),
    },
    numberColumn("Runs", (tool) => tool.sums.of("runs")),
    numberColumn("Records", (tool) => tool.sums.of("records")),
    numberColumn("Withheld", (tool) => tool.sums.of("withheld")),
    numberColumn("Hits", (tool) => tool.sums.of("hit")),
    numberColumn("Tokens saved", (tool) => tool.sums.tokensSaved),
  ];
  return section("tools", "Tools", table(columns, tools));
}
