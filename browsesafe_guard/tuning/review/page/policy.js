// The new policy: its sliders, what it would change, and its export.

import { selection } from "./address.js";
import { badge, byId, counted, decimal, fill, html, logged, number, placeNames } from "./dom.js";
import { busy, call, inTurn } from "./server.js";

const ACTIONS = ["block", "redact", "warn"];
const chosen = {};
let base, scores = [];

function slider(action) {
  const own = base.thresholds[action];
  const stops = base.budgets.map(([value, score]) => ({ value, score, name: value }));
  if (own && !stops.some(({ value }) => value === own)) {
    stops.push({ value: own, score: base.own_scores[action], name: own.score ? decimal(own.score) : own });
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
  return html("label", { class: action }, action, html("input", { ...range, "aria-valuetext": chosen[action].name, oninput }), output);
}

function drawScores() {
  const highest = Math.log1p(Math.max(1, ...scores)), edge = (bin) => (bin / scores.length).toFixed(3);
  fill(byId("scores"),
    scores.map((count, bin) => html("div", { title: `${edge(bin)} to ${edge(bin + 1)}: ${number(count)}` },
      count && html("i", { class: "allow", style: { height: `${(100 * Math.log1p(count)) / highest}%` } }))),
    ACTIONS.map((action) => chosen[action].value &&
      html("hr", { class: action, title: `${action}, for HTML`, style: { left: `${100 * chosen[action].score}%` } })));
}

const draft = () => ({
  selection: selection(),
  thresholds: Object.fromEntries(ACTIONS.map((action) => [action, chosen[action].value])),
  enforce: byId("enforce").checked,
});

let isPreviewing = false, isStale = false;

export function preview() {
  isStale = true;
  if (isPreviewing || !base) return;
  isPreviewing = byId("preview").ariaBusy = true;
  busy(async () => {
    while (isStale) {
      isStale = false;
      byId("export").disabled = ACTIONS.every((action) => !chosen[action].value);
      fill(byId("preview"), byId("export").disabled ? "Turn at least one threshold on." : changesView(await call("preview", draft())));
    }
  }).finally(() => (isPreviewing = byId("preview").ariaBusy = false));
}

function exceptions(title, passages) {
  const count = passages.reduce((sum, { places }) => sum + places.length, 0);
  return count && [
    html("h3", {}, `${counted(count, "exception")} ${title}`),
    passages.map(({ text, places }) => html("div", { class: "passage" },
      html("blockquote", { dir: "auto" }, logged(text)), html("p", { class: "quiet" }, "For ", placeNames(places)))),
  ];
}

function changesView({ changes, attacks, attacks_passing: passing, added, removed, nowhere, unconverted }) {
  const cells = (tag, ...contents) => html("tr", {}, contents.map((content) => html(tag, {}, content)));
  return [
    html("h2", {}, "What it would change"),
    changes.length
      ? html("table", {}, cells("th", "Was", "Becomes", "Whole log", "Selection"),
        changes.map(([was, becomes, count, selected]) => cells("td", badge(was), badge(becomes), number(count), number(selected))))
      : html("p", {}, "No decision changes."),
    unconverted && html("p", { class: "quiet" }, `${counted(unconverted, "decision")} of another model could not be decided again.`),
    attacks && html("p", { class: `result ${passing ? "attack" : "harmless"}` }, `${number(passing)} of ${counted(attacks, "marked attack")} would pass.`),
    exceptions("added", added),
    exceptions("removed", removed),
    nowhere && html("p", { class: "result attack" },
      `${counted(nowhere, "harmless passage")} named no site, tool or client, so no exception can cover that.`),
  ];
}

async function exportPolicy() {
  const { yaml } = await call("export", draft());
  const href = URL.createObjectURL(new Blob([yaml], { type: "application/yaml" }));
  html("a", { href, download: "policy.yaml" }).click();
}

export async function showPolicy() {
  const answer = await call("policy", { selection: selection() });
  scores = answer.scores;
  if (!base) {
    base = answer;
    fill(byId("sliders"), ACTIONS.map(slider));
    fill(byId("base"), logged(base.about));
    byId("enforce").onchange = preview;
    byId("export").onclick = () => inTurn(exportPolicy);
  }
  drawScores();
  preview();
}
