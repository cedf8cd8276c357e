// A table of one measure over two of the swept keys. Any other key is held at a value, or left at its best.

const ANY = -1;

class HeatMap {
  constructor({ keys, sharpes, best }, onPick) {
    Object.assign(this, { keys, sharpes, best, onPick });
    const [first, second = ANY] = range(0, keys.length).sort((a, b) => keys[b].values.length - keys[a].values.length);
    // The longest list of values goes down the page, where there is room.
    [this.down, this.across] = [first, second];
    this.held = keys.map(() => ANY);
  }

  // For each key, the position of this row's value. The last key varies fastest.
  placeOf(row) {
    const place = [];
    for (const { values } of this.keys.toReversed()) {
      place.unshift(row % values.length);
      row = Math.floor(row / values.length);
    }
    return place;
  }

  // By line and column, the row that each cell shows.
  cells() {
    const length = (key) => this.keys[key]?.values.length ?? 1;
    const cells = range(0, length(this.down)).map(() => Array(length(this.across)));
    const rank = (row) => (row === this.best ? Infinity : (this.sharpes[row] ?? -Infinity));
    for (const row of this.sharpes.keys()) {
      const place = this.placeOf(row);
      if (this.others().some((key) => ![ANY, place[key]].includes(this.held[key]))) continue;
      const [line, column] = [cells[place[this.down]], place[this.across] ?? 0];
      if (line[column] === undefined || rank(row) > rank(line[column])) line[column] = row;
    }
    return cells;
  }

  others() {
    return range(0, this.keys.length).filter((key) => key !== this.down && key !== this.across);
  }

  showControls(onChange) {
    const control = (id, title, options, chosen, choose) => {
      const list = Object.assign(element("select", ...options.map((text) => element("option", text))), { id });
      list.selectedIndex = chosen;
      list.onchange = () => {
        choose(list.selectedIndex);
        this.showControls(onChange);
        byId(id).focus();
        onChange();
      };
      return element("label", `${title} `, list);
    };
    const names = this.keys.map((key) => key.name);
    const side = (own, title, other) =>
      control(own, title, names, this[own], (key) => {
        if (key === this[other]) this[other] = this[own];
        this[own] = key;
      });
    const hold = (key) =>
      control(`held-${key}`, names[key], ["best", ...this.keys[key].values], this.held[key] + 1, (chosen) => {
        this.held[key] = chosen - 1;
      });
    const sides = this.across === ANY ? [] : [side("down", "Down", "across"), side("across", "Across", "down")];
    byId("axes").replaceChildren(...sides, ...this.others().map(hold));
    showIf("hidden-keys", this.others().length);
  }

  show({ title, values, texts, neutral }, picked) {
    const shade = shading(values, neutral);
    const cell = (row) => {
      const button = Object.assign(element("button", texts[row]), { onclick: () => this.onPick(row) });
      button.title = this.placeOf(row).map((at, key) => `${this.keys[key].name} = ${this.keys[key].values[at]}`).join("\n");
      button.ariaPressed = String(row === picked);
      button.style.background = shade(values[row]);
      return button;
    };
    const [down, across] = [this.keys[this.down], this.keys[this.across]];
    const lines = this.cells().map((rows, line) => [down.values[line], ...rows.map(cell)]);
    const made = table([across ? ["", ...across.values] : [down.name, title], lines]);
    if (across) made.prepend(element("caption", `${down.name} \u2193 by ${across.name} \u2192`));
    byId("heat-map").replaceChildren(made);
  }
}

// Green above the neutral value and red below it. With none, blue from 0. One scale holds for all rows.
function shading(values, neutral) {
  const zero = neutral ?? 0;
  const farthest = Math.max(neutral === null ? 1 : 1e-12, ...values.map((value) => Math.abs((value ?? zero) - zero)));
  return (value) => {
    const colour = neutral === null ? COLOURS.accent : value > zero ? COLOURS.good : COLOURS.bad;
    const strength = Math.abs((value ?? zero) - zero) / farthest;
    return `color-mix(in srgb, ${colour} ${Math.round(62 * strength)}%, #f5f7f9)`;
  };
}
