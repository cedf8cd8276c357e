// All that the tables say of one signal: its times, prices, fills, forecasts and features.

function showSignalCard({ signals, horizon, given_events }, i) {
  const at = (column) => signals[column][i];
  const ending = ENDINGS[at("barrier")].name;
  const isOpen = at("exit") === null;
  const ifEnded = (pairs) => (isOpen ? [] : pairs);
  const named = (pairs) => pairs.map(([name, values]) => [name, values[i]]);
  const deadline = given_events && ending !== "Vertical barrier" ? "Deadline, if the event set none" : "Deadline";
  const groups = {
    "Times, UTC": [
      ["Event", at("event") ? timeOf(signals, "event", i) : null],
      ["Entry", stamp(at("entered"))],
      [deadline, at("deadline") === null ? `${horizon} on, past the last bar` : timeOf(signals, "deadline", i)],
      ...ifEnded([
        [ending, timeOf(signals, "lasted", i)],
        ["Label known", timeOf(signals, "known", i)],
        ["Held", duration(at("lasted"))],
      ]),
    ],
    "Prices and fills": [
      ["Profit and stop at entry", `${at("profit") ?? "off"}, ${at("stop") ?? "off"}`],
      ["Entry print", at("entry")],
      ...ifEnded([
        ["Entry fill", at("entry_fill")],
        ["Exit print", at("exit")],
        ["Exit fill", at("exit_fill")],
        ["Filled from", FILL_KINDS[at("fill_kind")]],
      ]),
    ],
    "Result and forecasts": [
      ...ifEnded([
        ["At the prints", basisPoints(at("ret"))],
        ["Net", basisPoints(at("net"))],
      ]),
      ["Score", at("score")],
      ["Probability", at("chance")],
      ["Bet size", at("size")],
      ...named(signals.others),
      ...named(signals.remarks),
    ],
  };
  const list = (pairs) => terms(pairs.filter(([, value]) => value !== null && value !== ""));
  const group = ([title, pairs]) => element("div", element("h4", title), styled("facts", "dl", ...list(pairs)));
  setText("card-title", `${at("id")}: ${sideName(at("side")).toLowerCase()}, ${ending.toLowerCase()}`);
  byId("card-facts").replaceChildren(...Object.entries(groups).map(group));
  byId("card-features").replaceChildren(...list(named(signals.features)));
  showIf("card", true);
}
