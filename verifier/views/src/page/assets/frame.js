// The frame around the views: its header, the keys, and printing.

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

// The front page is printed with the other views after it. Any other view is printed alone, as it stands.
function preparePaper(main, views, current) {
  if (current === views[0]) {
    const shown = views.filter((it) => !it.unprinted);
    const rest = views.filter((it) => it.unprinted).map((it) => it.title);
    fill(
      main,
      shown.map((it) => h("div.sheet", it.draw({}))),
      rest.length > 0 && note("plain", `Not printed: ${rest.join(", ")}. To print such a view, open it first.`),
    );
  }
  for (const part of main.querySelectorAll("section:has(> .tools)")) {
    part.querySelector(".tools").before(filterNote(part) ?? "");
  }
}

// Each view is { id, title, count, draw(query), unprinted }. The first is the front page, and "/" goes
// to the view `searched` from one that has no search.
function start({ name, state, views, searched, footer }) {
  const tabs = views.map((it) => link(it.id, {}, it.title, it.count != null && h("span.count", number(it.count))));
  const main = h("main", { tabindex: -1 });
  const current = () => views.find((it) => it.id === place().view) ?? views[0];
  const draw = () => {
    const view = current();
    for (const [index, tab] of tabs.entries()) tab.ariaCurrent = views[index] === view ? "page" : null;
    fill(main, view.draw(place().query));
  };
  const position = () => {
    const target = main.querySelector(".target");
    if (memory.scroll != null || !target) scrollTo(0, memory.scroll ?? 0);
    else target.scrollIntoView({ block: target.offsetHeight > innerHeight / 2 ? "start" : "center" });
  };
  const top = h("div.top", h("span.brand", "deed"), h("span.name", name), state, themeButton());
  const keys = views.length > 1 && h("p.keys", `Keys: 1 to ${views.length} for the views, / to search.`);
  const parts = [h("header", top, views.length > 1 && h("nav", tabs)), main, h("footer", footer, keys)];
  draw();
  // Only now, so that a script that fails leaves the plain text in view.
  document.getElementById("plain").replaceWith(...parts);
  position();

  followHistory(() => {
    draw();
    position();
    (main.querySelector(".target summary, .target a") ?? main).focus({ preventScroll: true });
  });
  const searchBox = () => main.querySelector("input[type=search]");
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input[type=search], select")) return;
    if (event.key === "/") {
      event.preventDefault();
      if (!searchBox()) tabs[views.findIndex((it) => it.id === searched)]?.click();
      // The view is drawn once the browser has followed the link.
      if (searchBox()) searchBox().focus();
      else addEventListener("popstate", () => searchBox()?.focus(), { once: true });
    } else if (/^[1-9]$/.test(event.key)) tabs[event.key - 1]?.click();
  });
  addEventListener("beforeprint", () => {
    save();
    printing = true;
    preparePaper(main, views, current());
  });
  addEventListener("afterprint", () => {
    printing = false;
    draw();
    position();
  });
}
