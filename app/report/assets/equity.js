// Each model's equity, drawdown and position, and what the spread took.

async function showEquity(equity) {
  setTable("equity-table", equity.table);
  const draw = (id, measure, format, scale) => modelLines(id, equity, equity.lines, measure, format, scale);
  await draw("equity-chart", "equity", "+.2%", PERCENT);
  await draw("drawdown", "drawdown", ".2%", PERCENT);
  await draw("position", "position", "+.2f", {});
  await draw("spread", "spread", ".2%", PERCENT);
}
