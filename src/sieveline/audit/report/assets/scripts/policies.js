// Each policy in view: what its stages did, and its settings in full.

const MOST_TOOLS_NAMED = 4;

function policiesSection(chosenRows) {
  const results = chosenRows.filter((row) => row.profile.kind === "result");
  const groups = groupedBy(results, (row) => 2 * row.profile.policy + row.profile.enforced);
  const busiestFirst = [...groups.values()].sort((one, other) => other.length - one.length);
  return groups.size > 0 && section("policies", "Policies", busiestFirst.map(policyCard));
}

function policyCard(alike, index) {
  const policy = policyOf(alike[0]);
  const { enforced } = alike[0].profile;
  const tools = [...new Set(alike.map((row) => row.profile.tool))].filter(Boolean).sort();
  const toolWords =
    tools.length > MOST_TOOLS_NAMED ? counted(tools.length, "tool") : tools.join(", ");
  const failed = runsIn(alike.filter((row) => row.profile.error !== null));
  const card = make(
    "details.card.policy",
    make(
      "summary",
      make("b", policy.name ?? "unnamed"),
      code(policy.fingerprint),
      !enforced && tag("warn", "only observed"),
      !policy.pinned && tag("warn", "unpinned"),
      quiet(counted(runsIn(alike), "run"), toolWords && ` of ${toolWords}`),
    ),
    make(
      "p.quiet",
      `${period(alike.at(-1).time, alike[0].time)}. `,
      !enforced && "This is what would have happened; no stage took effect. ",
      failed > 0 && `What follows leaves out ${counted(failed, "failed run")}.`,
    ),
    failed < runsIn(alike) && stageTable(policy, new Sums(alike)),
    policyInFull(policy),
  );
  card.open = index === 0;
  return card;
}

function stageTable(policy, sums) {
  const settings = policy.description?.stages;
  const order = Array.isArray(settings) ? settings.map((stage) => stage?.use) : [];
  const stages = sums.after("stage").map(([name]) => name);
  if (!stages.length) return make("p", "No stage removed or changed anything.");
  stages.sort((one, other) => order.indexOf(one) - order.indexOf(other));
  const whatItDid = (stage) => [
    ...sums
      .after("stage", stage, "withheld")
      .map(([reason, records]) => `${reasonInWords(reason)}: ${number(records)}`),
    ...sums
      .after("stage", stage, "changed")
      .map(([change, records]) => `${changeInWords(change)}: ${number(records)}`),
  ];
  const columns = [
    { title: "Stage", kind: "name", cell: (stage) => stage },
    { title: "What it did", cell: (stage) => whatItDid(stage).join("; ") },
    numberColumn("Records withheld", (stage) => sums.of("stage", stage, "withheld")),
    numberColumn("Tokens removed", (stage) => sums.of("stage", stage, "tokens")),
  ];
  return table(columns, stages);
}

function policyInFull(policy) {
  if (!policy.description)
    return make("p", "The stored copy of this policy is missing or was altered.");
  const lines = JSON.stringify(policy.description, null, 2).split("\n");
  const text = make("pre");
  text.textContent = lines.map(visible).join("\n");
  return make("details.aside", make("summary", "The policy in full"), text);
}
