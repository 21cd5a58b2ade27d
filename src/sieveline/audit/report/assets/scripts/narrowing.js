// The controls that narrow the report, and which rows they leave.

const isHit = (name) => name[0] === "hit";
const OUTCOMES = new Map([
  ["hit", { label: "Had a hit", test: hasCount(isHit) }],
  [
    "seen",
    {
      label: "The model saw a hit, or may have",
      test: hasCount((name) => isHit(name) && name[1] !== "no"),
    },
  ],
  ["excepted", { label: "Had an excepted hit", test: hasCount((name) => name[0] === "excepted") }],
  [
    "withheld",
    { label: "Records were withheld", test: hasCount((name) => name[0] === "withheld") },
  ],
  ["failed", { label: "Failed", test: (row) => row.profile.error !== null }],
  ["tool-error", { label: "The tool reported an error", test: (row) => row.profile.tool_error }],
  ["refused", { label: "The call was refused", test: (row) => row.profile.kind === "refusal" }],
  ["observed", { label: "Only observed", test: (row) => !row.profile.enforced }],
  [
    "shadow",
    {
      label: "A shadow policy differs",
      test: hasCount((name) => name[0] === "shadow" && name[2] === "differs"),
    },
  ],
  ["no-detail", { label: "No detail in this page", test: (row) => !row.detail }],
]);
const CONTROL_LABELS = {
  since: "From",
  until: "Before",
  tool: "Tool",
  tenant: "Tenant",
  policy: "Policy",
  outcome: "Outcome",
};

const isNamed = (name, wanted) => !wanted || (name ?? NONE) === wanted;
const isNarrowed = (view) => FILTERS.some((name) => view[name]);

function inPeriod(view) {
  const since = view.since ? secondsOf(view.since) : -Infinity;
  const until = view.until ? secondsOf(view.until) : Infinity;
  return (time) => since <= time && time < until;
}

function narrowed(view) {
  const fits = (profile) =>
    isNamed(profile.tool, view.tool) &&
    isNamed(profile.tenant, view.tenant) &&
    isNamed(report.policies[profile.policy].fingerprint, view.policy);
  const profiles = new Set(report.profiles.filter(fits));
  const isInPeriod = inPeriod(view);
  const hasOutcome = (row) => !view.outcome || OUTCOMES.get(view.outcome)?.test(row);
  return rows.filter((row) => profiles.has(row.profile) && isInPeriod(row.time) && hasOutcome(row));
}

// For each list, its values with their labels.
function choices() {
  const namesOf = (part) =>
    [...new Set(report.profiles.map((profile) => profile[part] ?? NONE))].sort();
  const policies = report.profiles.map((profile) => report.policies[profile.policy]);
  const outcomes = [...OUTCOMES].filter(([, outcome]) => rows.some(outcome.test));
  return {
    tool: new Map(namesOf("tool").map((name) => [name, name])),
    tenant: new Map(namesOf("tenant").map((name) => [name, name])),
    policy: new Map(policies.map((policy) => [policy.fingerprint, policyInWords(policy)])),
    outcome: new Map(outcomes.map(([value, outcome]) => [value, outcome.label])),
  };
}

function buildControls() {
  const lists = choices();
  const controls = FILTERS.map((name) => {
    const control = lists[name] ? listControl(name, lists[name]) : timeControl(name);
    control.autocomplete = "off";
    control.addEventListener(
      "change",
      () => (location.hash = overviewAddress({ [name]: control.value })),
    );
    return make("label", quiet(CONTROL_LABELS[name]), control);
  });
  fill(byId("narrowing"), controls);
}

function listControl(name, labels) {
  const options = [["", "All"], ...labels].map(
    ([value, label]) => new Option(visible(label), value),
  );
  return make(`select#${name}`, options);
}

function timeControl(name) {
  return Object.assign(make(`input#${name}`), { type: "datetime-local" });
}

function setControls(view) {
  for (const name of FILTERS) {
    const control = byId(name);
    const isList = control instanceof HTMLSelectElement;
    if (isList && ![...control.options].some((option) => option.value === view[name])) {
      // The address came from another report. The control must still say what is in force.
      control.append(new Option(visible(view[name]), view[name]));
    }
    const isBeingTyped = !isList && secondsOf(control.value) === secondsOf(view[name]);
    if (!isBeingTyped) control.value = view[name];
    const hasNoChoice = isList && control.options.length <= (name === "outcome" ? 1 : 2);
    control.parentElement.hidden = hasNoChoice && !view[name];
  }
}

function narrowingInWords(view, chosenRows) {
  if (!isNarrowed(view)) return null;
  const labelOf = (name) => byId(name).selectedOptions?.[0].text ?? view[name].replace("T", " ");
  const parts = FILTERS.filter((name) => view[name]).map(
    (name) => `${CONTROL_LABELS[name]}: ${labelOf(name)}`,
  );
  const share = `${number(runsIn(chosenRows))} of ${counted(runsIn(rows), "run")}`;
  return make(
    "p#narrowed",
    make("b", `Narrowed to ${share}. `),
    `${parts.join(" · ")} `,
    make("span.screen", link("#", "Show all")),
  );
}
