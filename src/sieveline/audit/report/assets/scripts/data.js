"use strict";
// What the page was made with: a row for every run, and the detail of some.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

// A layout says which counts a row has, in the order of its values.
const layouts = report.layouts.map((numbers) => ({
  numbers,
  names: numbers.map((number) => report.names[number]),
}));
const details = new Map(report.details.map((detail) => [detail.id, detail]));

function rowFrom([
  time,
  profile,
  layout,
  values,
  id,
  trace,
  log,
  entry,
  user,
  session,
  afterRun,
  shadowRun,
]) {
  return {
    time,
    profile: report.profiles[profile],
    layout: layouts[layout],
    values,
    id, // undefined in a row that sums an hour of older runs
    trace,
    log: report.logs[log],
    entry,
    user,
    session,
    afterRun,
    shadowRun,
    detail: details.get(id),
  };
}

const newestFirst = (one, other) => other.time - one.time || (other.entry ?? 0) - (one.entry ?? 0);
const rows = JSON.parse(byId("rows").textContent).map(rowFrom).sort(newestFirst);
const runs = rows.filter((row) => row.id !== undefined);
const runsWithDetail = runs.filter((run) => run.detail);

const policyOf = (row) => report.policies[row.profile.policy];

function recordAt(run, position) {
  const { ids, fates, duplicates } = run.detail;
  return {
    run,
    position,
    id: ids[position] ?? null,
    fate: report.fates[fates[position]],
    duplicateOf: duplicates[position],
  };
}

const recordsOf = (run) => run.detail.fates.map((_, position) => recordAt(run, position));

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
