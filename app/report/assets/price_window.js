// Where the window on the price chart starts, and which signals it draws.

const MOST_BOXES = 60;
const NARROWEST_WINDOW = 4;
const FEW_SIGNALS = 5;

// Around a few signals from the middle of the run. Null if there are none.
function firstWindow({ signals: { x, limit }, merged }) {
  if (!x.length) return null;
  const first = Math.max(0, (x.length - FEW_SIGNALS) >> 1);
  const last = Math.min(first + FEW_SIGNALS, x.length) - 1;
  // A long horizon would take in too many signals to tell apart.
  const end = Math.min(x[last] + limit[last], x[last + FEW_SIGNALS] ?? Infinity);
  return [x[first] - 0.1 * (end - x[first]) - 2 * merged, end];
}

// All that run in the window. With a long horizon those are too many at any zoom, so fewer are chosen.
function signalsInWindow({ x, held, limit }, [from, to]) {
  const end = (i) => x[i] + (held[i] ?? limit[i]);
  const running = range(0, firstFrom(x, to)).filter((i) => end(i) >= from);
  const boxed = (rows, which) => ({ rows, title: `Barriers and first touches: ${which}` });
  if (running.length <= MOST_BOXES) return boxed(running, `${plural(running.length, "signal")} in this window`);

  const ofAll = `of the ${grouped(running.length)} running signals`;
  const changing = running.filter((i) => x[i] >= from || end(i) <= to);
  if (changing.length >= FEW_SIGNALS && changing.length <= MOST_BOXES) {
    return boxed(changing, `${changing.length} ${ofAll} enter or end here`);
  }
  const entering = running.filter((i) => x[i] >= from);
  if (entering.length > MOST_BOXES && to - from > NARROWEST_WINDOW + 0.01) {
    const every = Math.ceil(entering.length / MOST_MARKERS);
    const marked = every > 1 ? `, 1 in ${every} marked` : "";
    const title = `${grouped(entering.length)} signals enter here${marked}: zoom in to see barriers`;
    return { rows: entering, title };
  }
  const rows = [...new Set([...changing, ...running.slice(-FEW_SIGNALS)])].slice(-MOST_BOXES);
  return boxed(rows, `${rows.length} ${ofAll}`);
}
