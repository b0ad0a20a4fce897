// How a row of each list looks. A row's height never changes, so no button moves under the pointer.

import { link } from "./address.js";
import { badge, counted, decimal, html, joined, logged, loggedUrl, nameOf, number, quoted, short } from "./dom.js";
import { inWords, segments, sum } from "./summary.js";

const NAMES = { attack: "Attack", harmless: "Harmless" };

/** The list listens for these clicks. A second click on a pressed button clears the mark. */
export function markButtons(passage) {
  return html("div", { class: "marks" }, passage && Object.entries(NAMES).map(([label, name]) =>
    html("button", {
      class: label,
      "data-mark": label,
      "data-fingerprint": passage.fingerprint,
      "aria-pressed": passage.mark === label,
    }, name)));
}

export const textOf = (passage) =>
  passage.text ? quoted(passage.text) : html("span", { class: "quiet" }, `No text was kept. Fingerprint ${passage.fingerprint}`);

export const whereOf = ({ url, tool }) => (url ? loggedUrl(url.replace(/^https?:\/\//, "")) : tool ? ["tool ", logged(tool)] : "(no URL)");

const line = (kind, ...parts) => html("p", { class: kind, dir: kind === "text" ? "auto" : null }, parts);
const left = (row, noun) => row.passages > 1 && `${counted(row.passages, noun)}, ${number(row.unmarked)} not marked`;

function decision(row) {
  return [
    html("div", { class: "lead" }, badge(row.outcome), html("time", {}, short(row.time))),
    html("div", {},
      line("text", row.passage ? textOf(row.passage) : html("span", { class: "ours" }, logged(row.headline))),
      line("context", joined([row.client && logged(row.client), left(row, "passage"), html("span", {}, whereOf(row))]))),
    markButtons(row.passage),
  ];
}

function campaign(row) {
  const spread = [
    row.sites > 1 ? counted(row.sites, "site") : nameOf(row.site, "site"),
    row.clients > 1 ? counted(row.clients, "client") : row.client && logged(row.client),
  ];
  const seen = [short(row.first), short(row.last)].map((time) => time.slice(0, -3));
  return [
    html("div", { class: "lead" }, html("b", {}, `${number(row.count)}×`), html("small", {}, `score ${decimal(row.score)}`)),
    html("div", {},
      line("text", textOf(row.passage)),
      line("context", joined([left(row, "wording"), spread, [...new Set(seen)].join(" to ")]))),
    markButtons(row.passage),
  ];
}

const group = (kind) => (row, first) => [
  html("div", { class: "lead" }, html("b", {}, number(sum(row.outcomes)))),
  html("div", {},
    line("name", html("a", { href: link({ [kind]: row.key, tab: null }) }, nameOf(row.key, kind))),
    line("context", joined([inWords(row.outcomes), `last ${short(row.last)}`]))),
  html("div", { class: "share" }, segments(row.outcomes, sum(first.outcomes), "width")),
];

export const CELLS = { decisions: decision, campaigns: campaign, sites: group("site"), clients: group("client") };
