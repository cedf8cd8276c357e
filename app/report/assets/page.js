// A page's data, and the picker that chooses which view of it is drawn.

async function unpack(number) {
  const base64 = document.querySelectorAll("script.packed")[number].textContent;
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const views = [];
const loadView = (number) => (views[number] ??= unpack(number + 1));

let drawing = Promise.resolve();
let waiting = 0;

// Runs drawing jobs one after another. The page is marked as busy until the last has ended.
function inTurn(job) {
  waiting++;
  document.body.ariaBusy = "true";
  const run = async () => {
    try {
      await job();
    } catch (error) {
      reportError(error);
    }
    document.body.ariaBusy = String(--waiting > 0);
  };
  return (drawing = drawing.then(run));
}

// Makes each row's title a way to that symbol's view. The rows are in the picker's order.
function linkRows(id) {
  [...byId(id).querySelectorAll("tbody th")].forEach((cell, number) => {
    const open = () => {
      location.hash = number + 1;
      scrollTo(0, 0);
    };
    cell.replaceChildren(link(cell.textContent, open));
  });
}

// The view's number is in the address, so that the back button works.
async function start(showIndex, showView) {
  const index = await unpack(0);
  const picker = byId("picker");
  picker.append(...index.names.map((name) => element("option", name)));
  picker.disabled = index.names.length < 2;
  picker.onchange = () => (location.hash = picker.selectedIndex);
  setText("subtitle", index.subtitle);
  setParagraphs("notes", index.notes, "note");
  showIndex(index);

  const draw = async () => {
    const asked = Number(location.hash.slice(1));
    const number = (picker.selectedIndex = asked in index.names ? asked : 0);
    try {
      await showView(await loadView(number));
    } finally {
      document.body.dataset.view = number;
    }
  };
  window.onhashchange = () => inTurn(draw);
  window.onhashchange();
}
