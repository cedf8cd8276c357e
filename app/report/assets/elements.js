// Puts text and tables on a page. Text never goes in as HTML.

const byId = (id) => document.getElementById(id);

const range = (from, to, step = 1) =>
  Array.from({ length: Math.max(0, Math.ceil((to - from) / step)) }, (_, i) => from + i * step);

const grouped = (number) => number.toLocaleString("en");

const plural = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const styled = (className, tag, ...children) => Object.assign(element(tag, ...children), { className });

const link = (text, onclick) => Object.assign(styled("link", "button", text), { onclick });

// Shows an element if there is something for it, and says whether there is.
function showIf(id, contents) {
  byId(id).hidden = !contents;
  return Boolean(contents);
}

function setText(id, text) {
  showIf(id, text);
  byId(id).textContent = text ?? "";
}

function setParagraphs(id, texts, className = "") {
  byId(id).replaceChildren(...texts.map((text) => styled(className, "p", text)));
}

// From pairs of a name and a value.
const terms = (pairs) => pairs.map(([name, value]) => element("div", element("dt", name), element("dd", value)));

// A cell is text or an element.
function table([head, rows]) {
  const row = ([title, ...cells]) => element("tr", element("th", title), ...cells.map((cell) => element("td", cell)));
  const titles = element("tr", ...head.map((title) => element("th", title)));
  return element("table", element("thead", titles), element("tbody", ...rows.map(row)));
}

function setTable(id, contents, chosen = null) {
  if (!showIf(id, contents)) return;
  const made = table(contents);
  for (const row of made.tBodies[0].rows) row.classList.toggle("chosen", row.cells[0].textContent === chosen);
  byId(id).replaceChildren(made);
}
