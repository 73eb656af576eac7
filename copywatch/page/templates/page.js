// Conveniences only: the page is complete without this script.
const byId = (id) => document.getElementById(id);

function reveal() {
  const id = location.hash.slice(1);
  const target = byId(id);
  const missing = !target && id.startsWith("incident-");
  const wanted = id.slice("incident-".length);
  const query = new URLSearchParams(location.search);
  if (missing && "served" in document.body.dataset && query.get("incident") !== wanted) {
    return location.replace(`?${new URLSearchParams({ incident: wanted })}${location.hash}`);
  }
  // The verdict was reached without that incident, so it must not stand above the notice.
  const unknown = missing && !("served" in document.body.dataset);
  byId("gone").hidden = !unknown;
  byId("verdict").hidden = unknown;
  if (unknown) scrollTo(0, 0);
  if (!target) return;
  if (target.closest("[hidden]")) clearFilter();
  for (let fold = target; (fold = fold.parentElement.closest("details")); ) fold.open = true;
  const incident = target.closest(".incident");
  (incident ?? target).scrollIntoView();
  incident?.querySelector("summary").focus({ preventScroll: true });
}

function markAge() {
  byId("aged").hidden = Date.now() - Date.parse(byId("made").dateTime) < 3600e3;
}

addEventListener("hashchange", reveal);
setInterval(markAge, 60e3);
markAge();
