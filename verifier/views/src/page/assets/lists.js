// Folds, long lists and tables. Each has a key, under which the reader's place in it is kept.

// A <details> whose content is made when it is first opened.
function fold(key, selector, summary, content, openAtFirst = false) {
  let open = memory.open[key] ?? openAtFirst;
  const details = h(`details${selector}`, { open }, h("summary", summary));
  const draw = () => details.open && details.children.length === 1 && details.append(h("div.inside", content()));
  details.addEventListener("toggle", () => {
    draw();
    if (details.open === open) return;
    open = details.open;
    memory.open[key] = open;
    saveSoon();
  });
  draw();
  return details;
}

// Draws `items` into `list` a few hundred at a time, beginning near `from`. `frame` holds the list.
function paged(key, items, draw, list, { frame = list, from = 0, step = 200 } = {}) {
  const start = Math.max(0, from - 20);
  let [first, last] = memory.ranges[key] ?? [start, start + (printing ? 500 : step)];
  const [before, after] = [h("p.more"), h("p.more")];
  const slice = (begin, end) => items.slice(begin, end).map((item, index) => draw(item, begin + index));
  const button = (text, grow) => {
    const click = () => {
      grow();
      memory.ranges[key] = [first, last];
      saveSoon();
      label();
    };
    return [h("span.paper", "not printed"), h("button", { click }, text)];
  };
  const earlier = () => {
    list.prepend(...slice(Math.max(0, first - step), first));
    first = Math.max(0, first - step);
  };
  const later = () => {
    list.append(...slice(last, last + step));
    last += step;
  };
  const label = () => {
    const [rest, focused] = [items.length - last, [before, after].find((it) => it.contains(document.activeElement))];
    fill(before, first > 0 && [`${number(first)} before these `, button("Show earlier", earlier)]);
    fill(after, rest > 0 && [`${number(rest)} more `, button("Show more", later)]);
    focused?.querySelector("button")?.focus({ preventScroll: true });
  };
  list.append(...slice(first, last));
  label();
  return [before, frame, after];
}

// Gives each cell of a row its column's name, which it shows where the row is stacked on a narrow screen.
function labelled(row, names) {
  for (const [index, cell] of [...row.children].entries()) {
    if (names[index]) cell.dataset.label = visible(names[index]);
  }
  return row;
}

// A heading that begins with ">" stands over numbers.
function table(key, selector, headings, items, draw, options) {
  const names = headings.map((text) => text.replace(/^>/, ""));
  const heading = (text, index) => h(text[0] === ">" ? "th.number" : "th", { scope: "col" }, names[index]);
  const body = h("tbody");
  const frame = h("div.card.scroll", h(`table.stacks${selector}`, h("thead", h("tr", headings.map(heading))), body));
  return paged(key, items, (item, index) => labelled(draw(item, index), names), body, { ...options, frame });
}
