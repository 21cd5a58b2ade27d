// Commands that ask the log itself, written so that they can be pasted into a shell.

const OUTCOME_OPTIONS = new Map([
  ["", []],
  ["hit", ["--hits"]],
  ["tool-error", ["--tool-error"]],
]);

function shellWord(text) {
  if (/^[\w./:@=+-]+$/.test(text)) return text;
  return `'${text.replaceAll("'", "'\\''")}'`;
}

function command(name, options = [], argument = null) {
  const words = ["sieveline", "audit", name, "--audit", report.location, ...options];
  if (argument?.startsWith("-")) words.push("--");
  if (argument !== null) words.push(argument);
  return make("code.command", words.map(shellWord).join(" "));
}

// The command that lists the runs in view, or null if no options choose just those.
function listCommand(view) {
  const { run, shadow, ...chosen } = report.scope;
  const outcome = OUTCOME_OPTIONS.get(view.outcome);
  if (run || shadow || view.policy || !outcome || [view.tool, view.tenant].includes(NONE))
    return null;
  const isLater = (one, other) => Date.parse(one) > Date.parse(other);
  if (view.since && !isLater(chosen.since, `${view.since}Z`)) chosen.since = `${view.since}Z`;
  if (view.until && !isLater(`${view.until}Z`, chosen.until)) chosen.until = `${view.until}Z`;
  if (view.tool) chosen.tool = view.tool;
  if (view.tenant) chosen.tenant = view.tenant;
  const options = Object.entries(chosen).flatMap(([name, value]) =>
    value === true ? [`--${name}`] : [`--${name}`, value],
  );
  return command("list", [...options, ...outcome, "--json"]);
}

// The filters that the report was made with.
function scopeInWords() {
  const words = Object.entries(report.scope).map(([name, value]) =>
    value === true ? `--${name}` : `${name} ${value}`,
  );
  return words.join(", ");
}
