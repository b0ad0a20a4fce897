// Every string from the server may be hostile. It enters the page only as a text node.

const ACTIONS = ["block", "redact", "warn"];
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const utc = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 16).replace("T", " ");
const siteName = (site) => site || "(no site)";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

async function call(name, body = {}) {
  try {
    const response = await fetch(name + location.search, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    return await response.json();
  } catch (error) {
    byId("problem").hidden = false;
    byId("problem").textContent =
      error instanceof TypeError ? "The review command is no longer running." : error.message;
    throw error;
  }
}

// Charts

const AXIS = 48;

/** `bars` holds, for each bar, its tip and its parts as [class, value], from the bottom up. */
function drawBars(chart, bars, ends, scale = (value) => value) {
  const { width, height } = chart.getBoundingClientRect();
  const top = 12, bottom = height - (ends.length ? 18 : 6);
  const highest = Math.max(1, ...bars.map(({ parts }) => parts.reduce((sum, part) => sum + part[1], 0)));
  const step = (width - AXIS) / bars.length;
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor, class: "axis" }, text);
  chart.replaceChildren(label(AXIS - 6, top + 8, "end", highest.toLocaleString("en", { notation: "compact" })), label(AXIS - 6, bottom, "end", "0"));
  bars.forEach(({ tip, parts }, index) => {
    let y = bottom;
    for (const [kind, value] of parts) {
      const tall = (scale(value) / scale(highest)) * (bottom - top);
      y -= tall;
      const box = { x: AXIS + index * step, y, width: Math.max(1, step - 1), height: tall };
      chart.append(svg("rect", { ...box, class: kind }, svg("title", {}, tip)));
    }
  });
  ends.forEach((text, end) => chart.append(label(end ? width : AXIS, height - 3, end ? "end" : "start", text)));
  return { width, bottom };
}

function drawTimeline() {
  const { start, step, bars } = overview.timeline;
  const stacked = (kinds) => bars.map((bar, index) => ({
    tip: `${utc(start + index * step)}: ${Object.entries(bar).map(([kind, n]) => `${number(n)} ${kind}`).join(", ")}`,
    parts: kinds(bar),
  }));
  const sum = (bar) => Object.values(bar).reduce((a, b) => a + b, 0);
  const ends = [utc(start), utc(start + bars.length * step)];
  drawBars(byId("traffic"), stacked((bar) => [["allow", sum(bar)]]), []);
  drawBars(byId("timeline"), stacked((bar) => ACTIONS.map((a) => [a, bar[a] ?? 0])), start ? ends : []);
}

function drawScores() {
  const size = 1 / overview.scores.length;
  const bars = overview.scores.map((count, bin) => ({
    tip: `${(bin * size).toFixed(3)} to ${((bin + 1) * size).toFixed(3)}: ${number(count)}`,
    parts: [["allow", count]],
  }));
  const { width, bottom } = drawBars(byId("scores"), bars, ["0", "1"], Math.log1p);
  ACTIONS.forEach((action, row) => {
    const { score } = chosen[action];
    if (score === undefined) return;
    const x = AXIS + score * (width - AXIS), y = 4 + row * 14, isLeft = score < 0.3;
    byId("scores").append(
      svg("rect", { x: x - 1, y, width: 2, height: bottom - y, class: action }),
      svg("text", { x: x + (isLeft ? 4 : -4), y: y + 9, "text-anchor": isLeft ? "start" : "end", class: action }, action),
    );
  });
}

function showOverview() {
  const total = Object.values(overview.totals).reduce((a, b) => a + b, 0);
  byId("totals").append(
    html("span", {}, counted(total, "decision")),
    ...ACTIONS.map((a) => html("span", { class: a }, `■ ${number(overview.totals[a] ?? 0)} ${a}`)),
    html("small", {}, overview.model),
  );
  const row = (first, ...counts) => html("tr", {}, html("td", {}, first), ...counts.map((n) => html("td", {}, number(n))));
  byId("sites").append(...overview.sites.map(([site, flagged, seen]) =>
    row(html("button", { onclick: () => list(site) }, siteName(site)), flagged, seen)));
  byId("unscanned").append(...overview.unscanned.map(([why, count]) => row(why, count)));
  byId("unscanned-section").hidden = !overview.unscanned.length;
}

// Passages

let rows = [], current = 0, total = 0, onlySite = null, listings = 0;

async function list(site, offset = 0) {
  const asked = ++listings;
  const page = await call("passages", { show: byId("show").value, order: byId("order").value, site, offset });
  if (asked !== listings) return;
  if (!offset) {
    [rows, current] = [[], 0];
    byId("passages").replaceChildren();
  }
  [onlySite, total] = [site, page.total];
  for (const passage of page.rows) {
    passage.node = passageNode(passage, rows.length);
    rows.push(passage);
    byId("passages").append(passage.node);
    showMark(passage);
  }
  rows[current]?.node.setAttribute("aria-current", true);
  byId("count").textContent = total ? number(total) : "none";
  byId("more").hidden = rows.length >= total;
  byId("all-sites").hidden = site === null;
  byId("all-sites").textContent = `Only ${siteName(site)} ✕`;
}

function listMore() {
  // Rows marked since have left a list that is filtered by mark.
  const show = byId("show").value;
  const stays = ({ label }) => ["flagged", "near"].includes(show) || (label ?? "unmarked") === show;
  const offset = rows.filter(stays).length;
  return saving.then(() => list(onlySite, offset));
}

function passageNode(passage, index) {
  const others = passage.site_count - passage.sites.length;
  const sites = passage.sites.map(([site]) => siteName(site)).join(", ") + (others ? ` and ${others} more` : "");
  const outcome = passage.is_flagged ? passage.would : "near miss";
  const seen = [`last seen ${utc(passage.time)}`, passage.client && `client ${passage.client}`, `reference ${passage.id}`];
  const button = (label) => html("button", { class: label, onclick: () => mark(passage, passage.label === label ? null : label) }, label);
  return html("li", { tabindex: -1, onclick: () => select(index) },
    html("div", {}, html("b", {}, `${number(passage.count)}×`), html("small", {}, passage.score.toFixed(3))),
    html("div", {},
      html("p", { class: "text", dir: "auto" }, passage.text || `(no excerpt; fingerprint ${passage.fingerprint})`),
      html("p", { class: "context" }, html("span", { class: outcome }, outcome), ` · ${passage.carrier} in ${passage.view} · ${sites}`),
      html("p", { class: "context detail" }, passage.url ?? ""),
      html("p", { class: "context detail" }, seen.filter(Boolean).join(" · ")),
      ...passage.beside.map((text) => html("p", { class: "context detail" }, `On the same page: ${text.slice(0, 200)}`))),
    html("div", { class: "marks" }, button("attack"), button("harmless")));
}

function showMark(passage) {
  for (const button of passage.node.querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.className === passage.label);
  }
}

function select(index) {
  if (!rows[index]) return;
  rows[current].node.removeAttribute("aria-current");
  rows[(current = index)].node.setAttribute("aria-current", true);
  rows[current].node.focus();
  if (index === rows.length - 1 && !byId("more").hidden) listMore();
}

let saving = Promise.resolve();

/** Marks are saved in the order given, and shown only once they are saved. */
function mark(passage, label) {
  saving = saving.then(async () => {
    await call("mark", { fingerprint: passage.fingerprint, label });
    passage.label = label;
    showMark(passage);
    preview();
  }).catch(() => {});
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select") || !rows.length) return;
  const key = event.key.toLowerCase(), inList = event.target.matches("li");
  const step = { j: 1, k: -1, ...(inList && { arrowdown: 1, arrowup: -1 }) }[key];
  const label = { a: "attack", h: "harmless", u: null }[key];
  if (step === undefined && label === undefined) return;
  event.preventDefault();
  if (label !== undefined) mark(rows[current], label);
  select(current + (step ?? (label ? 1 : 0)));
});

// The new policy

const chosen = {};

function slider(action) {
  const own = overview.thresholds[action];
  const stops = overview.budgets.map(([value, score]) => ({ value, score, name: value }));
  if (own && !stops.some(({ value }) => value === own)) {
    stops.push({ value: own, score: overview.own_scores[action], name: own.score?.toFixed(3) ?? own });
    stops.sort((a, b) => b.score - a.score);
  }
  stops.unshift({ value: null, name: "off" });
  const position = stops.findIndex(({ value }) => value === own);
  chosen[action] = stops[position];
  const output = html("output", {}, chosen[action].name);
  const oninput = ({ target }) => {
    chosen[action] = stops[target.value];
    output.value = target.ariaValueText = chosen[action].name;
    drawScores();
    preview();
  };
  const range = { type: "range", min: 0, max: stops.length - 1, value: position, "aria-label": action };
  return html("label", {}, html("span", { class: action }, action),
    html("input", { ...range, "aria-valuetext": chosen[action].name, oninput }), output);
}

const draft = () => ({
  thresholds: Object.fromEntries(ACTIONS.map((action) => [action, chosen[action].value])),
  enforce: byId("enforce").checked,
});

let isPreviewing = false, isStale = false;

async function preview() {
  isStale = true;
  if (isPreviewing) return;
  isPreviewing = true;
  try {
    while (isStale) {
      isStale = false;
      const isOff = ACTIONS.every((action) => !chosen[action].value);
      byId("export").disabled = isOff;
      if (isOff) byId("changes").replaceChildren(html("li", {}, "Turn at least one threshold on."));
      else showChanges(await call("preview", draft()));
    }
  } finally {
    isPreviewing = false;
  }
}

function showChanges({ changes, attacks, attacks_passing: passing, exceptions }) {
  const lines = changes.map(([was, would, count]) => html("li", {}, `${number(count)} from ${was} to ${would}`));
  if (!lines.length) lines.push(html("li", {}, "No decision changes"));
  if (exceptions) lines.push(html("li", {}, `${counted(exceptions, "new exception")}`));
  if (attacks) {
    const text = `${passing} of ${counted(attacks, "marked attack")} would pass`;
    lines.push(html("li", { class: passing ? "attack" : "harmless" }, text));
  }
  byId("changes").replaceChildren(...lines);
}

async function exportPolicy() {
  await saving;
  const { yaml } = await call("export", draft());
  const href = URL.createObjectURL(new Blob([yaml], { type: "application/yaml" }));
  html("a", { href, download: "policy.yaml" }).click();
}

const overview = await call("overview");
const drawCharts = () => (drawTimeline(), drawScores());
showOverview();
byId("sliders").append(...ACTIONS.map(slider));
drawCharts();
addEventListener("resize", drawCharts);
for (const menu of [byId("show"), byId("order")]) menu.onchange = () => (menu.blur(), list(onlySite));
byId("all-sites").onclick = () => list(null);
byId("more").onclick = listMore;
byId("enforce").onchange = preview;
byId("export").onclick = exportPolicy;
await list(null);
preview();
