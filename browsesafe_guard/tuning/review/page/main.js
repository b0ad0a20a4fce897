// Draws the view that the address names, follows the log, and listens to the keys.

import { go, link, selection, snapshot, view } from "./address.js";
import { byId, counted } from "./dom.js";
import { enter, leave, markCurrent, showList, showOpen, step, undo, wireList } from "./list.js";
import { preview, showPolicy } from "./policy.js";
import { Failed, busy, call, inTurn } from "./server.js";
import { TABS, showFilters, showNotes, showSummary, wireFilters } from "./summary.js";

const POLL_MS = 2000;
/** The newest state of the log, and the one on show. */
let log, shown;
let drawn = null;

async function count() {
  const address = link({}), summary = await call("summary", { selection: selection() });
  if (address === link({})) showSummary(summary, shown.total);
  return summary;
}

async function draw({ keepsPlace = false } = {}) {
  if (!Object.hasOwn(TABS, view().tab)) return go({ tab: null }, { replace: true });
  const { tab } = view(), address = link({});
  if (address === drawn && !keepsPlace) return showOpen();
  drawn = null;
  shown = log ??= await call("status");
  snapshot.upto = shown.upto;
  showNews();
  showFilters(shown.rules);
  const { hidden } = await count();
  if (address !== link({})) return; // the next draw is waiting
  if (tab === "policy") await showPolicy();
  else await showList(hidden, { keepsPlace });
  document.body.dataset.tab = tab;
  byId("policy").hidden = tab !== "policy";
  drawn = address;
}

function showNews() {
  const newer = log.total - shown.total;
  byId("newer").textContent = newer > 0 ? `↑ ${counted(newer, "new record")}` : "Live";
  byId("newer").disabled = newer <= 0;
  showNotes(log.notes);
}

/** While someone works in the list or a menu, new records wait behind a button. */
const isAtRest = () =>
  scrollY === 0 && !view().open && view().tab !== "policy" && !document.querySelector("main:hover, #summary:hover, select:focus, #rows :focus");

const showNewer = () => draw({ keepsPlace: true });

async function follow() {
  try {
    log = await call("status");
    if (shown) showNews();
    if (log.upto !== shown?.upto && isAtRest()) inTurn(showNewer);
  } catch (error) {
    if (!(error instanceof Failed)) throw error;
  } finally {
    setTimeout(follow, POLL_MS);
  }
}

const LIST_KEYS = {
  j: () => step(1),
  k: () => step(-1),
  a: () => markCurrent("attack"),
  h: () => markCurrent("harmless"),
  c: () => markCurrent(null),
  escape: leave,
};
const ROW_KEYS = { arrowdown: LIST_KEYS.j, arrowup: LIST_KEYS.k, enter };
const KEYS = {
  u: undo,
  n: showNewer,
  "?": () => byId("keys").togglePopover(),
  ...Object.fromEntries(Object.keys(TABS).map((tab, index) => [index + 1, () => go({ tab })])),
};

function pressed(event) {
  const key = event.key.toLowerCase(), { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("select, input:not([type=range], [type=checkbox])")) {
    if (key === "escape") (event.preventDefault(), target.blur());
    return;
  }
  if (key === "/") return event.preventDefault(), byId("search").select();
  const inList = view().tab === "policy" ? {} : { ...LIST_KEYS, ...(target.matches("body, #rows > li") && ROW_KEYS) };
  const act = { ...KEYS, ...inList }[key];
  // A key that is held down moves through the list, but never marks it.
  if (!act || (event.repeat && ![LIST_KEYS.j, LIST_KEYS.k].includes(act))) return;
  if (key !== "escape") event.preventDefault();
  inTurn(act);
}

wireFilters();
wireList();
byId("newer").onclick = () => inTurn(showNewer);
addEventListener("keydown", pressed);
addEventListener("popstate", () => inTurn(draw));
addEventListener("marked", () => (view().tab === "policy" ? preview() : view().mark && busy(count)));
inTurn(draw);
setTimeout(follow, POLL_MS);
