// What every page shares: its data, and making elements and words.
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
const distinct = (items, of = (it) => it) => [...new Set(items.map(of))];
const inWords = (items) => new Intl.ListFormat("en-GB").format(items);
const utc = (time) => time.replace(/^(.{10})T(.*)Z$/, "$1 $2 UTC");
const code = (text) => h("code", text);
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const note = (tone, ...children) => h(`p.note.${tone}`, children);
const empty = (...children) => h("p.empty", children);
const section = (title, ...children) => h("section", h("h2", title), children);

const tile = (tone, question, answer, ...detail) =>
  h(`div.card.tile.${tone}`, h("h2", question), h("strong", answer), h("div.small.dim", detail));

// Pairs of a name and a value; those with no value are left out.
const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value || value === 0).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
