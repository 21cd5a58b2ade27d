"use strict";
// Search and the list of runs. Whatever comes from the log enters the page as a text node.

const byId = (id) => document.getElementById(id);
const { log, total, outcomes, runs } = JSON.parse(byId("data").textContent);

const RUNS_AT_A_TIME = 20;
const ROWS_AT_A_TIME = 50;
const TONES = { delivered: "good", dropped: "warn", unknown: "" };
const KINDS = {
  all: () => true,
  hits: (run) => run.quarantine_hits > 0,
  failed: (run) => run.error,
  observed: (run) => !run.enforced,
};

const number = (value) => Number(value).toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const moment = (run) => run.time.slice(0, 19).replace("T", " ");

// Control and direction characters are spelled out, so that one id cannot pass for another.
const visible = (text) =>
  String(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);

function make(spec, ...children) {
  const [name, ...classes] = spec.split(".").filter(Boolean);
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  for (const child of children) {
    if (child) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

function button(spec, label, action) {
  const element = make(spec, label);
  element.addEventListener("click", action);
  return element;
}

function table(headings, items, cellsOf) {
  const body = make("tbody");
  const more = button("button.control", "Show more", extend);
  const count = make("span.quiet");
  const footer = make("p.heading", count, more);
  let shown = 0;
  function extend() {
    const next = items.slice(shown, shown + ROWS_AT_A_TIME);
    body.append(...next.map((item) => make("tr", ...cellsOf(item))));
    shown += next.length;
    count.textContent = `Showing ${number(shown)} of ${number(items.length)}.`;
    if (shown === items.length) footer.remove();
  }
  const head = make("thead", make("tr", ...headings.map((text) => make("th", text))));
  const scroller = make("div.scroll", make("table.records", head, body));
  scroller.tabIndex = 0;
  const whole = make("div", scroller, footer);
  extend();
  return whole;
}

function recordCells(run, [id, outcome, original]) {
  const [fate, stage, reason, changes, rules] = outcomes[outcome];
  const parts = [];
  if (reason) {
    const why = String(reason).replaceAll("_", " ") + (original === null ? "" : ` of ${original}`);
    const would = reason === "error" || reason === "rebuilt" ? "" : "would have been dropped by ";
    parts.push(`${fate === "delivered" ? would : ""}${stage ? `${stage}: ` : ""}${why}`);
  }
  if (changes.length) parts.push((run.enforced ? "" : "would have been ") + changes.join(", "));
  if (rules.length) parts.push(`rule ${rules.join(", ")}`);
  return [
    make("td.id", id === null ? make("span.quiet", "no id") : make("code", id)),
    make("td", make(`span.tag.${TONES[fate]}`, fate), run.altered && make("span.tag.bad", "entry altered")),
    make("td", parts.join("; ")),
  ];
}

function runDetail(run) {
  const facts = {
    Run: run.run_id,
    Policy: `${run.policy_name ?? "unnamed"} ${run.fingerprint}`,
    Tenant: run.tenant,
    Tokens: `${number(run.tokens_before)} → ${number(run.tokens_after)}${run.enforced ? "" : " had it been enforced"}`,
    Trace: run.trace_id,
    Entry: run.checkpoint,
  };
  const list = make("dl.facts");
  for (const [name, value] of Object.entries(facts)) {
    if (value !== null) list.append(make("dt", name), make("dd", make("code", value)));
  }
  const records = run.records.length
    ? table(["Record", "Fate", "Why"], run.records, (record) => recordCells(run, record))
    : make("p.quiet", "It had no records.");
  return make("div", list, records);
}

function runItem(run) {
  const delivered = run.records.filter((record) => outcomes[record[1]][0] === "delivered").length;
  const summary = make(
    "summary",
    make("span.quiet", moment(run)),
    make("b", run.tool ?? run.policy_name ?? "no tool"),
    make("span.outcome", `${number(delivered)} of ${number(run.records.length)} delivered`),
    run.altered && make("span.tag.bad", "entry altered"),
    run.error && make("span.tag.bad", `failed: ${run.error}`),
    !run.enforced && make("span.tag", "observe mode"),
    run.quarantine_hits && make("span.tag.warn", counted(run.quarantine_hits, "hit")),
  );
  const item = make("details.run", summary);
  item.addEventListener("toggle", () => item.append(runDetail(run)), { once: true });
  return item;
}

function listRuns(from) {
  const chosen = runs.filter(KINDS[byId("kind").value]);
  const items = chosen.slice(from, from + RUNS_AT_A_TIME).map(runItem);
  const shown = from + items.length;
  if (!from) byId("run-list").replaceChildren();
  byId("run-list").append(...items);
  if (from) items[0].firstChild.focus();
  byId("more").hidden = shown === chosen.length;
  byId("run-count").textContent =
    `Showing ${number(shown)} of ${counted(chosen.length, "embedded run")}, newest first.` +
    (runs.length < total ? ` Not embedded: ${counted(total - runs.length, "run")}.` : "");
}

// An id that was cleaned of secrets, or cut short, ends with a digest of the original.
async function digestEnding(text) {
  const digest = await crypto.subtle?.digest("SHA-256", new TextEncoder().encode(text));
  const bytes = [...new Uint8Array(digest ?? [])].slice(0, 12);
  return ` sha256:${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

function sightingsOf(typed, ending) {
  const [exact, partial] = [[], []];
  const text = typed.trim();
  const part = text.toLowerCase();
  for (const run of runs) {
    for (const record of run.records) {
      const id = record[0];
      if (id === null) continue;
      if (id === text || id === typed || id.endsWith(ending)) exact.push([run, record]);
      else if (id.toLowerCase().includes(part)) partial.push([run, record]);
    }
  }
  return [exact, partial];
}

const quoted = (text) => (/^[\w./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function whyCommand(text) {
  return `sieveline audit why --audit ${quoted(log)} ${text.startsWith("-") ? "-- " : ""}${quoted(text)}`;
}

function sightingCells([run, record]) {
  const open = button("button.link", String(run.run_id).slice(0, 8), () => {
    const row = open.closest("tr");
    const wasOpen = open.ariaExpanded === "true";
    open.ariaExpanded = String(!wasOpen);
    if (wasOpen) return row.nextSibling.remove();
    const cell = make("td.detail", runDetail(run));
    cell.colSpan = row.cells.length;
    row.after(make("tr", cell));
  });
  open.ariaExpanded = "false";
  return [make("td.time", moment(run)), make("td", run.tool), ...recordCells(run, record), make("td.time", open)];
}

async function search() {
  const typed = byId("wanted").value;
  const text = typed.trim();
  const ending = await digestEnding(text);
  if (typed !== byId("wanted").value) return;
  byId("answer").replaceChildren();
  byId("sightings").replaceChildren();
  if (!text) return;
  const [exact, partial] = sightingsOf(typed, ending);
  const named = text.length < 6 ? [] : runs.filter((run) => String(run.run_id).startsWith(text.toLowerCase()));
  const found = [
    exact.length ? `${counted(exact.length, "record")} with exactly this id` : "No record with exactly this id",
    ` in the ${counted(runs.length, "run")} embedded here`,
    partial.length ? `; ${number(partial.length)} with an id that contains it.` : ".",
    named.length ? ` It starts the id of ${counted(named.length, "run")}.` : "",
  ];
  const unsearched =
    runs.length < total
      ? `This did not search the other ${counted(total - runs.length, "run")}, which may hold it.`
      : "This did not search runs outside this report.";
  byId("answer").append(
    make("p", make("b", found.join("")), ` ${unsearched} To ask the whole log: `, make("code", whyCommand(text))),
  );
  byId("sightings").append(...named.slice(0, RUNS_AT_A_TIME).map(runItem));
  if (exact.length + partial.length) {
    const headings = ["Time", "Tool", "Record", "Fate", "Why", "Run"];
    byId("sightings").append(table(headings, exact.concat(partial), sightingCells));
  }
}

if (total) {
  byId("wanted").addEventListener("input", search);
  byId("kind").addEventListener("change", () => listRuns(0));
  byId("more").addEventListener("click", () => listRuns(byId("run-list").children.length));
  listRuns(0);
}

addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("#chain details:not([open]), .policy:not([open])");
  const setOpen = (open) => closed.forEach((item) => (item.open = open));
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), { once: true });
});
