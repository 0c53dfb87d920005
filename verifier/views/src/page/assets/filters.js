// The controls that narrow a view: a search, menus and boxes.

// A search box that keeps its words in `query.q`.
function search(query, label, redraw) {
  const input = (event) => {
    remember(query, "q", event.target.value);
    redraw();
  };
  return h("input", { type: "search", placeholder: label, "aria-label": label, value: query.q, input });
}

// Whether texts hold every word of a search.
function matcher(words = "") {
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => {
    const all = wanted.length ? visible(texts.flat(Infinity).filter(Boolean).join(" ")).toLowerCase() : "";
    return wanted.every((word) => all.includes(word));
  };
}

// Whether the row that `draw` makes of an item shows every word of a search.
function rowMatcher(words, draw) {
  const matches = matcher(words);
  const texts = (node) => (node.childNodes.length ? [...node.childNodes].map(texts) : node.textContent);
  return (item) => !words || matches(texts(draw(item)));
}

// A menu of `options`, by value, that keeps its choice in `query[name]`. If it is a filter, "" lets all through.
function choice(query, name, label, options, redraw) {
  const change = (event) => {
    remember(query, name, event.target.value);
    redraw();
  };
  const option = ([value, text]) => h("option", { value, selected: value === query[name] }, text);
  return h(
    "" in options ? "select.filter" : "select",
    { "aria-label": label, change },
    Object.entries(options).map(option),
  );
}

// A box that adds something to a view. One whose label begins with "Only" takes all else away.
function toggle(label, count, on, change) {
  const box = h("input", { type: "checkbox", name: label, checked: on, change: () => change(box.checked) });
  return h("label.chip", box, label, h("span.count", count));
}

// Says in words what the controls in `view` leave out, for paper, which has no controls.
function filterNote(view) {
  const all = (selector) => [...view.querySelectorAll(`.tools ${selector}`)];
  const boxes = all("[type=checkbox]");
  const narrows = (box) => box.name.startsWith("Only");
  const off = boxes.filter((box) => !narrows(box) && !box.checked).map((box) => box.name.toLowerCase());
  const parts = [
    all("[type=search]").map((box) => box.value.trim() && `Only what matches the search \u201c${box.value}\u201d.`),
    all("select.filter").map((menu) => menu.value && `Only \u201c${menu.selectedOptions[0].text}\u201d.`),
    boxes.map((box) => narrows(box) && box.checked && `${box.name}.`),
    off.length > 0 && `Left out: ${off.join("; ")}.`,
  ];
  const words = parts.flat().filter(Boolean).join(" ");
  return words ? h("p.note.doubt.filtered", h("strong", "This view is filtered. "), words) : null;
}
