// Draws the view that the address names, and draws it again whenever that changes.

const TYPING_PAUSE_MS = 120;
const MOST_ROWS_PRINTED = 5000; // of one table

function overview(view) {
  const chosenRows = narrowed(view);
  const narrowing = narrowingInWords(view, chosenRows);
  if (!chosenRows.length)
    return [narrowing, make("p#nothing", "No run in this report fits all of that.")];
  const sums = new Sums(chosenRows);
  const runList = runsSection(view, chosenRows);
  const leadsWithRuns = Boolean(view.outcome || view.records);
  return [
    narrowing,
    summary(sums),
    charts(chosenRows),
    cautions(chosenRows, sums),
    leadsWithRuns && runList,
    changesSection(view),
    shadowsSection(chosenRows),
    toolsSection(chosenRows),
    !leadsWithRuns && runList,
    policiesSection(chosenRows),
  ];
}

function runOrSearch(id) {
  const run = runs.find((own) => own.id === id);
  return run ? runPage(run) : answer(search(id));
}

function show(content, isOverview) {
  const back = link(overviewAddress(), "← Back to the overview");
  back.addEventListener("click", drawIfAddressStays);
  byId("narrowing").hidden = !isOverview;
  fill(byId("content"), [!isOverview && make("p.back.screen", back), content]);
}

function draw() {
  const view = currentView();
  setControls(view);
  byId("wanted").value = view.find;
  if (view.run) show(runOrSearch(view.run), false);
  else if (view.find.trim()) show(answer(search(view.find)), false);
  else show(overview(view), true);
}

// A search that is not in the address leaves it as the overview's, and no event would follow.
function drawIfAddressStays(event) {
  if (event.currentTarget.href.replace(/#$/, "") === location.href.replace(/#$/, "")) draw();
}

function searchAsTyped() {
  const typed = byId("wanted").value;
  const found = typed.trim() ? search(typed) : null;
  const address = found && isInThePage(found) ? searchAddress(typed.trim()) : overviewAddress();
  const wasSearching = byId("answer") !== null && !currentView().run;
  if (wasSearching) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  if (found) show(answer(found), false);
  else draw();
}

// Paper has no "Show more", so records are listed in full. The overview's runs stay as they are.
function unfoldForPrint() {
  const detail = { most: MOST_ROWS_PRINTED };
  for (const element of document.querySelectorAll(".table:not(#runs > .table)")) {
    element.dispatchEvent(new CustomEvent("unfold", { detail }));
  }
  const closed = document.querySelectorAll("#chain details:not([open]), .policy:not([open])");
  const setOpen = (isOpen) => closed.forEach((element) => (element.open = isOpen));
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), { once: true });
}

function start() {
  let typingTimer;
  buildControls();
  byId("wanted").addEventListener("input", () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(searchAsTyped, TYPING_PAUSE_MS);
  });
  document.querySelector("h1 a").addEventListener("click", drawIfAddressStays);
  // Unlike "hashchange", this also comes on the way back from a search that is not in the address.
  addEventListener("popstate", () => {
    const wasOverview = !byId("narrowing").hidden;
    clearTimeout(typingTimer);
    draw();
    if (!wasOverview || byId("narrowing").hidden) scrollTo(0, 0);
  });
  draw();
}

const scope = scopeInWords() ? `only ${scopeInWords()}` : "all tools and tenants";
fill(byId("period"), [
  rows.length > 0 && `${period(rows.at(-1).time, rows[0].time)} UTC · `,
  scope,
]);
addEventListener("beforeprint", unfoldForPrint);
if (rows.length) start();
