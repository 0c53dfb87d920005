// The reader's place. The view and its filters are in the address, and the rest is in the history's
// entry, so that Back and a reload find it again.

const address = (view, query = {}) => `#${view}?${new URLSearchParams(query)}`.replace(/\?$/, "");
const link = (view, query, ...children) => h("a", { href: address(view, query) }, children);

function place() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

// By their keys, which folds the reader opened or closed, and how much of each long list is drawn.
const recall = () => history.state ?? { open: {}, ranges: {}, scroll: null };
let memory = recall();
let pendingSave;

function save() {
  clearTimeout(pendingSave);
  if (printing) return;
  memory.scroll = scrollY;
  history.replaceState(memory, "");
}

// Browsers limit how often a page may write to its history, so changes that come together are saved once.
function saveSoon() {
  clearTimeout(pendingSave);
  pendingSave = setTimeout(save);
}

// Keeps a view's filter in the address.
function remember(query, name, value) {
  if (value === (query[name] ?? "")) return;
  if (value === "") delete query[name];
  else query[name] = value;
  memory.ranges = {};
  history.replaceState(memory, "", address(place().view, query));
}

// Calls `show` whenever the reader comes to another entry of the history.
function followHistory(show) {
  history.scrollRestoration = "manual";
  addEventListener("scrollend", saveSoon);
  addEventListener("click", (event) => event.target.closest("a") && save(), true);
  addEventListener("popstate", () => {
    clearTimeout(pendingSave);
    memory = recall();
    show();
  });
}
