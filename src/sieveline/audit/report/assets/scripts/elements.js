// Builds elements. Whatever comes from the log enters the page as a text node.

const ROWS_AT_A_TIME = 50;

// Control and direction characters are spelled out, so that one id cannot pass for another.
function visible(text) {
  return String(text).replace(
    /[\p{C}\p{Zl}\p{Zp}]/gu,
    (char) => `\\u{${char.codePointAt(0).toString(16)}}`,
  );
}

// `selector` is like "td.number" or "section#runs". Empty children are left out.
function make(selector, ...children) {
  const [nameAndId, ...classes] = selector.split(".");
  const [name, id] = nameAndId.split("#");
  const element = document.createElement(name);
  if (id) element.id = id;
  if (classes.length) element.className = classes.join(" ");
  fill(element, children);
  return element;
}

function fill(element, children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child instanceof Node ? child : visible(child));
  }
}

const code = (text) => make("code", text);
const quiet = (...children) => make("span.quiet", children);
const tag = (tone, text) => make(`span.tag.${tone}`, text);
const link = (address, ...children) => Object.assign(make("a", children), { href: address });
const section = (id, title, ...children) => make(`section#${id}`, make("h2", title), children);

function button(label, action) {
  const element = make("button", label);
  element.addEventListener("click", action);
  return element;
}

// A column is {title, cell, kind}: `cell` gives an item's content, and `kind` is a CSS class.
function table(columns, items, atATime = ROWS_AT_A_TIME) {
  const body = make("tbody");
  const progress = quiet();
  const footer = make(
    "p.more",
    progress,
    button("Show more", () => showUpTo(body.rows.length + ROWS_AT_A_TIME)),
  );

  function showUpTo(wanted) {
    for (const item of items.slice(body.rows.length, wanted)) {
      body.append(
        make(
          "tr",
          columns.map((column) => tableCell(column, item)),
        ),
      );
    }
    progress.textContent = `Showing ${number(body.rows.length)} of ${number(items.length)}.`;
    if (body.rows.length === items.length) footer.remove();
  }

  const headings = columns.map((column) => make(`th.${column.kind ?? "text"}`, column.title));
  const whole = make("div.table", make("table", make("thead", make("tr", headings)), body), footer);
  whole.addEventListener("unfold", (event) => showUpTo(event.detail.most));
  showUpTo(atATime);
  return whole;
}

function tableCell(column, item) {
  const cell = make(`td.${column.kind ?? "text"}`, column.cell(item));
  cell.dataset.title = column.title; // shown beside the value on a narrow screen
  return cell;
}

const numberColumn = (title, valueOf) => ({
  title,
  kind: "number",
  cell: (item) => number(valueOf(item)),
});

// Names and values. Those without a value are left out.
function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return make(
    "dl.facts",
    known.map(([name, value]) => make("div", make("dt", name), make("dd", value))),
  );
}

function shareBar(share) {
  const filled = make("span");
  filled.style.width = `${100 * share}%`;
  return make("span.share", filled);
}
