// The view lives in the address and nowhere else, so Back, reloading and a shared link all agree.

const FILTERS = ["since", "until", "tool", "tenant", "policy", "outcome"];
const VIEW_PARTS = [...FILTERS, "records", "find", "run"];

function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries(VIEW_PARTS.map((name) => [name, given.get(name) ?? ""]));
  for (const name of ["since", "until"]) {
    const seconds = secondsOf(view[name]);
    view[name] = Number.isNaN(seconds) ? "" : isoTime(seconds);
  }
  return view;
}

// The current view with these parts changed. An empty part is left out.
function addressWith(changed) {
  const parts = Object.entries({ ...currentView(), ...changed }).filter(([, value]) => value);
  return `#${new URLSearchParams(parts)}`;
}

const overviewAddress = (changed = {}) => addressWith({ find: "", run: "", ...changed });
const runAddress = (id) => addressWith({ find: "", run: id });
const searchAddress = (text) => addressWith({ find: text, run: "" });
