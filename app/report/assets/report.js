// Draws one view of the report: all symbols together, or one.

let explorer;

function showVerdict({ tone, headline, reasons, details, figures }) {
  byId("verdict").className = `verdict ${tone}`;
  setText("headline", headline);
  showIf("how-sure", details.length);
  setParagraphs("details", details);
  setParagraphs("reasons", reasons);
  byId("figures").replaceChildren(...terms(figures));
}

// The view of all symbols has no series of its own. It lists every symbol's signals, and draws one's.
async function showSeries({ series, series_of }) {
  if (!series_of) return explorer.show(series, series ? [series] : []);
  const symbols = await Promise.all(range(1, byId("picker").length).map(loadView));
  return explorer.show(symbols[series_of - 1].series, symbols.map((view) => view.series).filter(Boolean));
}

async function showView(view) {
  showVerdict(view.verdict);
  setText("pipeline", view.pipeline.join(" · "));
  setText("advice", view.advice);
  if (showIf("symbols", view.symbols)) {
    setTable("symbol-table", view.symbols);
    linkRows("symbol-table");
  }
  for (const section of ["equity", "outcomes", "classification", "running"]) showIf(section, view[section]);
  for (const section of ["forecasts", "importance"]) showIf(section, view[section]?.length);

  if (view.equity) await showEquity(view.equity);
  await showSeries(view);
  showRejects(view.rejects, explorer);
  if (!view.outcomes) return;
  showClassification(view.classification);
  await showOutcomes(view.outcomes);
  if (view.forecasts.length) await showForecasts(view.forecasts);
  await showImportance(view.importance);
  await showRunning(view.running);
}

function showIndex(index) {
  ENDINGS.push(...index.endings.map(({ name, colour }) => ({ name, colour: COLOURS[colour] })));
  FILL_KINDS.push(...index.fill_kinds);
  MODELS.push(...index.models);
  explorer = new Explorer();
  setText("sample", index.sample);
  setText("config", index.config);
  copyOnClick("copy", "config");
  setParagraphs("assumptions", index.assumptions, "hint");
  setText("own-models", index.own_models);
  setText("version", `Made by firsttouch ${index.version}.`);
}

start(showIndex, showView);
