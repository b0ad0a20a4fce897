// The filters, and the counts and the chart above the list.

import { NO_FILTERS, go, isFiltered, link, selection, view } from "./address.js";
import { OUTCOMES, byId, counted, fill, html, iso, logged, nameOf, number, utc, visible } from "./dom.js";

export const TABS = { decisions: "Decisions", campaigns: "Campaigns", sites: "Sites", clients: "Clients", policy: "Policy" };
const PRESETS = { "Last hour": 1, "Last 24 hours": 24, "Last 7 days": 168, "Last 30 days": 720, "Any time": null };
const REFERENCE = /(?:^|reference )([0-9a-f]{16})(?:$|\))/i;
const fields = [...document.querySelectorAll("[name]")];
const field = (name) => fields.find((each) => each.name === name);

let typing;

function search() {
  clearTimeout(typing);
  const q = byId("search").value.trim(), reference = REFERENCE.exec(q)?.[1];
  // Whoever pastes a reference or a whole notice wants that decision, whatever the filters are.
  if (reference) go({ ...NO_FILTERS, kind: "any", tab: null, q: reference });
  else if (q !== (view().q ?? "")) go({ q: q || null }, { replace: Boolean(view().q) });
}

export function wireFilters() {
  field("action").append(...Object.entries(OUTCOMES).map(([value, name]) => new Option(name, value)));
  for (const each of fields) {
    let isByKey = false;
    each.onkeydown = each.onpointerdown = ({ type }) => void (isByKey = type === "keydown");
    each.onchange = () => {
      if (!isByKey && each.matches("select")) each.blur(); // the keys are the list's again
      go({ [each.name]: each.value || null });
    };
  }
  byId("search").oninput = () => (clearTimeout(typing), (typing = setTimeout(search, 200)));
  byId("search").onkeydown = (event) => {
    if (event.key !== "Enter") return;
    search();
    event.target.blur();
  };
  fill(byId("presets"), Object.entries(PRESETS).map(([name, hours]) => {
    const onclick = () => {
      byId("period").hidePopover();
      go({ since: hours && iso(Date.now() / 1000 - hours * 3600), until: null });
    };
    return html("button", { onclick }, name);
  }));
}

export function showFilters(rules) {
  const now = view(), moment = (time) => time.replace("T", " ").slice(0, 16);
  const offered = new Set([...rules, now.rule].filter(Boolean));
  fill(field("rule"), new Option("Any rule", ""), [...offered].map((rule) => new Option(visible(rule), rule)));
  for (const each of fields) {
    if (each !== document.activeElement || each.matches("select")) each.value = now[each.name] ?? "";
    each.classList.toggle("on", Boolean(each.value) && !["notable", "any"].includes(each.value));
  }
  field("order").hidden = now.tab !== "campaigns";
  if (byId("search") !== document.activeElement) byId("search").value = now.q ?? "";
  const ends = [now.since && `From ${moment(now.since)}`, now.until && `Before ${moment(now.until)}`].filter(Boolean);
  byId("time").textContent = ends.join(" · ") || "Any time";
  byId("time").classList.toggle("on", ends.length > 0);
  fill(byId("chips"), ["site", "client", "tool", "campaign"].map((name) =>
    name in now && html("a", { class: "chip on", href: link({ [name]: null }), title: "Take this filter away" },
      html("span", {}, name === "campaign" ? "One campaign" : [`${name} `, nameOf(now[name], name)]), "✕")));
  byId("reset").hidden = !isFiltered();
  byId("reset").href = link(NO_FILTERS);
  const query = new URLSearchParams({ selection: JSON.stringify(selection()) });
  for (const format of ["csv", "jsonl"]) byId(format).href = `decisions.${format}?${query}`;
}

export function showNotes(notes) {
  const isSame = byId("notes").textContent === notes.map(visible).join("");
  if (!isSame) fill(byId("notes"), notes.map((note) => html("li", {}, visible(note))));
}

export function showSummary({ counts, outcomes, timeline }, total) {
  const now = view();
  fill(byId("total"), html("b", {}, number(counts.decisions)), ` of ${counted(total, "decision")}`);
  fill(byId("outcomes"), Object.entries(OUTCOMES).map(([outcome, name]) =>
    outcomes[outcome] && html("a", { class: outcome, href: link({ action: now.action === outcome ? null : outcome }) },
      html("i"), html("b", {}, number(outcomes[outcome])), ` ${name}`)));
  fill(byId("tabs"), Object.entries(TABS).map(([tab, name]) =>
    html("a", { href: link({ tab }), "aria-current": tab === now.tab ? "page" : null },
      name, tab in counts && html("small", {}, number(counts[tab])))));
  drawTimeline(timeline);
}

export const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);
export const inWords = (counts) =>
  Object.keys(OUTCOMES).filter((o) => counts[o]).map((o) => `${number(counts[o])} ${OUTCOMES[o].toLowerCase()}`).join(", ");

/** One segment for each outcome. The smallest still shows, since a rare block is what matters. */
export const segments = (counts, highest, side) =>
  Object.keys(OUTCOMES).map((o) => counts[o] && html("i", { class: o, style: { [side]: `${(100 * counts[o]) / highest}%` } }));

function drawTimeline({ start, step, bars }) {
  const chart = byId("timeline"), highest = Math.max(0, ...bars.map(sum));
  fill(chart, bars.map((bar, index) =>
    html("div", { title: `${utc(start + index * step)}: ${inWords(bar) || "none"}` }, segments(bar, highest, "height"))));
  const each = step < 60 ? `${step} s` : step < 3600 ? `${step / 60} min` : step < 86400 ? `${step / 3600} h` : `${step / 86400} d`;
  const captions = [utc(start).slice(0, 16), `up to ${number(highest)} in ${each}`, `${utc(start + bars.length * step).slice(0, 16)} UTC`];
  fill(byId("span"), bars.length && captions.map((text) => html("span", {}, text)));

  let first = null;
  const range = (event) => {
    const { left, width } = chart.getBoundingClientRect();
    const index = Math.max(0, Math.min(bars.length - 1, Math.floor(((event.clientX - left) / width) * bars.length)));
    return [Math.min(first ?? index, index), Math.max(first ?? index, index)];
  };
  const shade = (from, to) => [...chart.children].forEach((bar, i) => bar.classList.toggle("chosen", i >= from && i <= to));
  chart.onpointerdown = (event) => {
    if (!bars.length || event.button) return;
    chart.setPointerCapture(event.pointerId);
    [first] = range(event);
  };
  chart.onpointermove = (event) => first !== null && shade(...range(event));
  chart.onpointercancel = () => ((first = null), shade());
  chart.onpointerup = (event) => {
    if (first === null) return;
    const [from, to] = range(event);
    chart.onpointercancel();
    go({ since: iso(start + from * step), until: iso(start + (to + 1) * step) });
  };
}
