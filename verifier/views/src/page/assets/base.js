// What every page shares: making elements, long lists, and moving between views.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
let printing = false;

// Every string passes through here, so none can hide, or reorder, what stands beside it.
const visible = (text) =>
  String(text).replace(
    /(?![\n\t])[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
    (character) => `\\u{${character.codePointAt(0).toString(16)}}`,
  );

// h("a.button", { href }, "text", node, [more]): false, null and undefined are skipped.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") element.addEventListener(name, value);
      // The page's policy allows no style attribute.
      else if (name === "style") Object.assign(element.style, value);
      else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : visible(value));
    }
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

const number = (count) => count.toLocaleString("en-US");
const counted = (count, one, many = one + "s") => `${number(count)} ${count === 1 ? one : many}`;
const sum = (numbers) => numbers.reduce((total, next) => total + next, 0);
const code = (text) => h("code", text);
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const note = (tone, ...children) => h(`p.note.${tone}`, children);
const empty = (...children) => h("p.empty", children);
const section = (title, ...children) => h("section", h("h2", title), children);

const tile = (tone, question, answer, ...detail) =>
  h(`div.card.tile.${tone}`, h("h2", question), h("strong", answer), h("p.small.dim", detail));

// Pairs of a name and a value; those with no value are left out.
const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value || value === 0).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

const address = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");
const link = (view, query, ...children) => h("a", { href: address(view, query) }, children);

// Keeps a view's filter in the address, so that Back returns to it.
function remember(query, name, value) {
  if (value === "") delete query[name];
  else query[name] = value;
  history.replaceState(null, "", address(place().view, query));
}

function place() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

// A <details> whose content is made when it is first opened.
function fold(selector, summary, content, open = false) {
  const details = h(`details${selector}`, { open }, h("summary", summary));
  const draw = () => details.open && details.children.length === 1 && details.append(h("div.inside", content()));
  details.addEventListener("toggle", draw);
  draw();
  return details;
}

// Draws `items` into `list` a few hundred at a time, beginning near `from`. `frame` holds the list.
function paged(items, draw, list, { frame = list, from = 0, step = 200 } = {}) {
  if (printing) step = 500;
  let first = Math.max(0, from - 20);
  let last = first;
  const [before, after] = [h("p.more"), h("p.more")];
  const button = (text, click) => h("button", { click }, text);
  const slice = (start, end) => items.slice(start, end).map((item, index) => draw(item, start + index));
  const earlier = () => {
    list.prepend(...slice(Math.max(0, first - step), first));
    first = Math.max(0, first - step);
    label();
  };
  const later = () => {
    list.append(...slice(last, last + step));
    last = Math.min(items.length, last + step);
    label();
  };
  const label = () => {
    const [rest, focused] = [items.length - last, [before, after].find((it) => it.contains(document.activeElement))];
    fill(before, first > 0 && [`${number(first)} before these `, button("Show earlier", earlier)]);
    fill(after, rest > 0 && [`${number(rest)} more ${printing ? "not printed" : ""}`, button("Show more", later)]);
    focused?.querySelector("button")?.focus({ preventScroll: true });
  };
  later();
  return [before, frame, after];
}

// A table that may scroll sideways. A heading that begins with ">" stands over numbers.
function table(selector, headings, items, draw, options) {
  const heading = (text) => h(text[0] === ">" ? "th.number" : "th", { scope: "col" }, text.replace(/^>/, ""));
  const body = h("tbody");
  const frame = h("div.card.scroll", h(`table${selector}`, h("thead", h("tr", headings.map(heading))), body));
  return paged(items, draw, body, { ...options, frame });
}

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
    const all = wanted.length ? texts.join(" ").toLowerCase() : "";
    return wanted.every((word) => all.includes(word));
  };
}

// A menu of `options`, by value, that keeps its choice in `query[name]`.
function choice(query, name, label, options, redraw) {
  const change = (event) => {
    remember(query, name, event.target.value);
    redraw();
  };
  const option = ([value, text]) => h("option", { value, selected: value === query[name] }, text);
  return h("select", { "aria-label": label, change }, Object.entries(options).map(option));
}

function toggle(label, count, on, change) {
  const box = h("input", { type: "checkbox", checked: on, change: () => change(box.checked) });
  return h("label.chip", box, label, h("span.count", count));
}

function themeButton() {
  const root = document.documentElement;
  const click = () => {
    const dark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  };
  return h("button.theme", { click, title: "Light or dark", "aria-label": "Switch between light and dark" }, "\u25d0");
}

// Each view is { id, title, count, draw(query), unprinted }. The first is the front page.
function start({ name, state, views, footer }) {
  const tabs = views.map((it) => link(it.id, {}, it.title, it.count != null && h("span.count", number(it.count))));
  const main = h("main", { tabindex: -1 });
  const current = () => views.find((it) => it.id === place().view) ?? views[0];
  const show = () => {
    const view = current();
    tabs.forEach((tab, index) => (tab.ariaCurrent = views[index] === view ? "page" : null));
    fill(main, view.draw(place().query));
    const target = main.querySelector(".target");
    if (target) target.scrollIntoView({ block: target.offsetHeight > innerHeight / 2 ? "start" : "center" });
    else scrollTo(0, 0);
  };
  const top = h("div.top", h("span.brand", "deed"), h("span.name", name), state, themeButton());
  const keys = views.length > 1 && h("p.keys", `Keys: 1 to ${views.length} for the views, / to search.`);
  const parts = [h("header", top, views.length > 1 && h("nav", tabs)), main, h("footer", footer, keys)];
  show();
  // Only now, so that a script that fails leaves the plain text in view.
  document.getElementById("plain").replaceWith(...parts);
  main.querySelector(".target")?.scrollIntoView({ block: "center" });

  addEventListener("hashchange", () => {
    show();
    (main.querySelector(".target summary, .target a") ?? main).focus({ preventScroll: true });
  });
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input[type=search], select")) return;
    const box = main.querySelector("input[type=search]");
    if (event.key === "/" && box) {
      event.preventDefault();
      box.focus();
    } else if (/^[1-9]$/.test(event.key)) tabs[event.key - 1]?.click();
  });
  addEventListener("beforeprint", () => {
    printing = true;
    const shown = views.filter((it) => !it.unprinted || it === current());
    const rest = views.filter((it) => !shown.includes(it)).map((it) => it.title);
    fill(
      main,
      shown.map((it) => h("div.sheet", it.draw(it === current() ? place().query : {}))),
      rest.length > 0 && note("plain", `Not printed: ${rest.join(", ")}. To print such a view, open it first.`),
    );
  });
  addEventListener("afterprint", () => {
    printing = false;
    show();
  });
}
