// The filter. A status word finds that status, and any other word finds a part of a name.
const STATUS_WORDS = new Set("ok failing warning muted acknowledged mended accepted expired removed".split(" "));
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const texts = (selector, within) => all(selector, within).map((part) => part.textContent);
const folds = all(".job, .more").map((fold) => [fold, fold.open]);
let entries;

function index() {
  const entry = (element, head, names) => ({
    element,
    names: names.filter(Boolean).map((name) => name.toLowerCase()),
    states: texts(".badge, .tag", head).join(" ").toLowerCase().split(" "),
  });
  const found = [];
  const known = new Map(); // The names that a job or table goes by, which its incidents go by too.
  for (const job of all(".job")) {
    const [name] = texts(".name", job.firstElementChild);
    known.set(JSON.stringify([name]), [job.dataset.names]);
    found.push(entry(job, job.firstElementChild, [name, job.dataset.names]));
    for (const table of all(".table", job)) {
      const names = [...texts(".name", table.firstElementChild), table.dataset.names];
      known.set(JSON.stringify([name, names[0]]), names);
      found.push(entry(table, table.firstElementChild, [name, job.dataset.names, ...names]));
    }
  }
  for (const item of all("[data-job]")) {
    const { job, tables = "[]", names } = item.dataset;
    const places = [[job], ...JSON.parse(tables).map((table) => [job, table])];
    const own = places.flatMap((place) => known.get(JSON.stringify(place)) ?? place);
    const head = item.querySelector(".about") ?? item;
    found.push(entry(item, head, [job, names, ...own, ...texts("b", head)]));
  }
  return found;
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length && !entries) return;
  entries ??= index();
  for (const { element, names, states } of entries) {
    element.hidden = !words.every(
      (word) =>
        states.some((state) => state.startsWith(word)) ||
        names.some((name) => (STATUS_WORDS.has(word) ? name === word : name.includes(word))),
    );
  }
  for (const job of all(".job")) job.hidden &&= !job.querySelector(".table:not([hidden])");
  for (const [fold, open] of folds) fold.open = words.length > 0 || open;
  document.body.classList.toggle("filtered", words.length > 0);
  const count = (selector, noun) => {
    const found = all(`:is(${selector}):not([hidden])`).length;
    return `${found.toLocaleString("en")} ${noun}${found === 1 ? "" : "s"}`;
  };
  byId("matches").textContent = words.length ? `Found ${count(".table", "table")} and ${count(".incident, .brief", "incident")}.` : "";
}

// In the history's state and not in the address, because a link must hold no name.
const remember = () => history.replaceState({ ...history.state, filter: byId("filter").value }, "");

function recall() {
  if (history.state?.filter === undefined) return remember();
  if (history.state.filter === byId("filter").value) return;
  byId("filter").value = history.state.filter;
  filter();
}

function clearFilter() {
  byId("filter").value = "";
  filter();
  remember();
}

byId("filter").hidden = all(".table, .incident, .brief").length < 2 || "detail" in document.body.dataset;
byId("filter").addEventListener("input", () => (filter(), remember()));
addEventListener("popstate", recall);
recall();
reveal();
