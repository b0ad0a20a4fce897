// The list, its current row and the marks.

import { link, remember, selection, view } from "./address.js";
import { campaignView, decisionView, missingView } from "./detail.js";
import { byId, counted, fill, html, number, placeNames } from "./dom.js";
import { CELLS } from "./rows.js";
import { busy, call, inTurn } from "./server.js";

const isNarrow = () => matchMedia("(max-width: 900px)").matches;
const nameIn = (row) => row?.id ?? row?.key;

let tab, rows = [], current = null;
/** What the details are of. It need not be in the list. */
let opened = null, openings = 0;

const fetchRows = (more) => call("rows", { selection: selection(), tab, order: view().order, ...more });
const draw = (row) => fill(row.node, CELLS[tab](row, rows[0]));

function append(page) {
  for (const row of page.rows) {
    row.node = html("li", { tabindex: -1, onclick: (event) => clicked(event, row) });
    rows.push(row);
    draw(row);
    byId("rows").append(row.node);
  }
  byId("more").hidden = !page.has_more;
}

/** Rows that were marked may have left the selection, so an offset would skip others. */
async function listMore() {
  if (!byId("more").hidden) append(await fetchRows({ skip: rows.map((row) => row.key) }));
}

export async function showList(hidden, { keepsPlace }) {
  const kept = keepsPlace && nameIn(current);
  tab = view().tab;
  const page = await fetchRows();
  [rows, current] = [[], null];
  byId("rows").replaceChildren();
  append(page);
  byId("empty").hidden = rows.length > 0;
  fill(byId("empty"), "Nothing matches. ", hidden && html("a", { href: link({ kind: "any" }) }, `Show ${counted(hidden, "clean decision")}`));
  await showOpen(kept);
}

/** Opens what the address names, or else the first row. */
export async function showOpen(kept) {
  const { open, q } = view(), name = open ?? (kept || nameIn(rows[0]));
  setCurrent(rows.find((row) => nameIn(row) === name));
  document.body.classList.toggle("open", Boolean(open) || (Boolean(q) && name === q.toLowerCase()));
  await showDetail(name);
}

function setCurrent(row) {
  current?.node.removeAttribute("aria-current");
  current = row ?? null;
  current?.node.setAttribute("aria-current", true);
}

/** After a click among the wordings, they stay in the order in which the pointer found them. */
function inOrderOnShow(wordings) {
  const order = [...byId("detail").querySelectorAll("[data-fingerprint]")].map((button) => button.dataset.fingerprint);
  const position = ({ fingerprint }) => order.indexOf(fingerprint) + 1 || order.length + 1;
  return wordings.sort((a, b) => position(a) - position(b));
}

async function showDetail(name) {
  const isNew = name !== opened?.name, asked = ++openings, pane = byId("detail");
  opened = name && ["decisions", "campaigns"].includes(tab) ? { name } : null;
  if (!opened) return fill(pane);
  const found = tab === "decisions"
    ? await call("decision", { reference: name, key: nameIn(current) === name ? current.key : null })
    : await call("campaign", { selection: selection(), key: name });
  if (asked !== openings) return;
  opened.passage = found?.passage;
  if (found?.wordings && !isNew && pane.matches(":hover")) inOrderOnShow(found.wordings);
  const scrolled = isNew ? 0 : pane.scrollTop;
  fill(pane, found ? (tab === "decisions" ? decisionView : campaignView)(found)
    : missingView());
  pane.scrollTop = scrolled;
}

function choose(row, { scrolls = true } = {}) {
  setCurrent(row);
  row.node.focus({ preventScroll: true });
  if (scrolls) row.node.scrollIntoView({ block: "nearest" });
  if (!isNarrow() || view().open) remember(tab === "sites" || tab === "clients" ? null : nameIn(row));
  busy(() => showDetail(nameIn(row)));
}

export async function step(by) {
  const index = current ? rows.indexOf(current) + by : 0;
  if (index >= rows.length - 1) await listMore();
  if (rows[index]) choose(rows[index]);
}

export function enter() {
  const anchor = current?.node.querySelector("a");
  if (anchor || !current) return anchor?.click();
  // Where the details cover the list, the browser's back button closes them.
  if (isNarrow() && !view().open) history.pushState(null, "", link({ open: nameIn(current) }));
  document.body.classList.add("open");
  byId("detail").focus({ preventScroll: true });
}

export function leave() {
  document.body.classList.remove("open");
  if (isNarrow()) remember(null);
  current?.node.focus({ preventScroll: true });
}

function clicked({ target }, row) {
  if (target.closest("a")) return;
  inTurn(() => {
    choose(row, { scrolls: false });
    if (!target.closest("button") && (isNarrow() || row.outcomes)) enter();
  });
}

// Marks

const done = [];
let fading;

function toast(...children) {
  fill(byId("toast"), children);
  byId("toast").hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => (byId("toast").hidden = true), 10_000);
}

function consequence({ places, nowhere, is_scoped: isScoped }) {
  const others = places.length - 5;
  return [
    places.length && [` The policy will except it ${isScoped ? "only " : ""}for `,
      placeNames(places.slice(0, 5)), others > 0 ? ` and ${number(others)} more, which the Policy view lists.` : "."],
    nowhere && ` ${counted(nowhere, "sighting")} named no site, tool or client, so no exception can cover that.`,
    !places.length && !nowhere && " It was not flagged, so it needs no exception.",
  ];
}

/** The rows stay where they are, even those that no longer match the filters. */
async function redraw() {
  const fresh = rows.length ? (await fetchRows({ only: rows.map((row) => row.key) })).rows : [];
  const byKey = new Map(fresh.map((row) => [row.key, row]));
  const hadFocus = byId("rows").contains(document.activeElement);
  const marksOf = (row) => JSON.stringify([row.passage, row.unmarked]);
  for (const row of rows) {
    const now = byKey.get(row.key) ?? row;
    if (marksOf(now) !== marksOf(row)) draw(Object.assign(row, now));
  }
  if (hadFocus) current?.node.focus({ preventScroll: true });
  dispatchEvent(new Event("marked"));
  await showDetail(opened?.name);
}

async function mark(target, label) {
  const saved = await call("mark", { selection: selection(), ...target, label });
  done.push({ undo: saved.undo, row: current });
  const what = saved.wordings > 1 ? `${number(saved.wordings)} wordings` : "the passage";
  toast(html("span", {}, label ? `Marked ${what} as ${label}.` : "Cleared the mark.", label === "harmless" && consequence(saved)),
    html("button", { onclick: () => inTurn(undo) }, "Undo"));
  await redraw();
}

/** Only the words on show become harmless: another wording may name another account. */
const targetOf = (fingerprint, label, row) =>
  tab === "campaigns" && row && label !== "harmless" ? { campaign: row.key } : { fingerprint };

export async function markCurrent(label) {
  const passage = (current ?? opened)?.passage;
  if (!passage) return toast("This has no passage to mark.");
  await mark(targetOf(passage.fingerprint, label, current), label);
  if (label && current && !current.unmarked) await step(1);
}

export async function undo() {
  if (!done.length) return toast("There is nothing to undo.");
  await call("undo", { undo: done.at(-1).undo });
  const { row } = done.pop();
  if (rows.includes(row)) choose(row);
  toast("The last mark is undone.");
  if (view().tab === "policy") dispatchEvent(new Event("marked"));
  else await redraw();
}

export function wireList() {
  byId("more").onclick = () => inTurn(listMore);
  // By now a click on a row has queued the choice of that row.
  document.querySelector("main").addEventListener("click", ({ target }) => {
    if (target.id === "back") return leave();
    if (!target.dataset.mark) return;
    const { fingerprint, campaign } = target.dataset, isInRow = byId("rows").contains(target);
    const label = target.ariaPressed === "true" ? null : target.dataset.mark;
    inTurn(() => mark(campaign ? { campaign } : targetOf(fingerprint, label, isInRow && current), label));
  });
}
