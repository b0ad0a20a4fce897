// The own view of a decision or a campaign, beside the list.

import { NO_FILTERS, link, view } from "./address.js";
import { badge, counted, decimal, html, joined, logged, loggedUrl, nameOf, number, short, utc } from "./dom.js";
import { markButtons, textOf, whereOf } from "./rows.js";

const section = (title, ...children) => html("section", {}, html("h3", {}, title), children);
const quiet = (...children) => html("p", { class: "quiet" }, children);
const only = (kind, name) => html("a", { href: link({ [kind]: name }), title: `Show only this ${kind}` }, nameOf(name, kind));
const back = () => html("button", { id: "back" }, "← Back to the list");

export const missingView = () => [back(), quiet("It is not in this log, or not in this selection.")];

const facts = (entries) =>
  html("dl", {}, Object.entries(entries).map(([name, value]) => value && [html("dt", {}, name), html("dd", {}, value)]));

const passageCard = (passage, ...notes) =>
  html("div", { class: "passage" },
    html("blockquote", { dir: "auto" }, textOf(passage)),
    html("div", {}, quiet(joined(notes)), markButtons(passage)));

function finding(passage) {
  const campaign = passage.sightings > 1 &&
    html("a", { href: link({ ...NO_FILTERS, kind: "any", tab: "campaigns", campaign: passage.campaign }) }, `seen ${number(passage.sightings)} times`);
  const spared = passage.exception && `spared by ${passage.exception}`;
  return passageCard(passage, `score ${decimal(passage.score)}`, logged(passage.where), spared, campaign);
}

/** The excerpt as it was sent, with the passage marked in it. */
function inContext({ sent, text }) {
  const whole = text?.join(""), start = sent?.indexOf(whole) ?? -1;
  if (start < 0) return sent ? [sent, "", ""] : text;
  return [sent.slice(0, start), whole, sent.slice(start + whole.length)];
}

function opinion({ summary, task, answers }) {
  return section("Second opinion",
    html("p", {}, logged(summary)),
    task && quiet("Task: ", logged(task)),
    answers.map((passage) => passageCard({ ...passage, text: inContext(passage) }, html("b", {}, `Answer: ${passage.answer}`), `local score ${decimal(passage.score)}`)));
}

function relative(seconds) {
  const sign = seconds < 0 ? "−" : "+", gap = Math.abs(seconds);
  if (gap < 100) return `${sign}${gap.toFixed(gap < 10 ? 1 : 0)} s`;
  return gap < 3600 && `${sign}${Math.round(gap / 60)} min`;
}

/** Decisions in one line each. `here` is the one on show. */
function steps(rows, here) {
  return html("ol", { class: "steps" }, rows.map((row) => {
    const time = (here && row.key !== here.key && relative(row.time - here.time)) || short(row.time);
    const href = link(view().tab === "decisions" ? { open: row.id } : { tab: null, open: row.id });
    return html("li", { "aria-current": row.key === here?.key || null },
      html("a", { href, title: row.headline }, html("time", {}, time), badge(row.outcome),
        html("span", {}, row.outbound && [logged(row.outbound), " "], whereOf(row))));
  }));
}

export function decisionView(decision) {
  const { score, threshold, findings, near_miss: near, client } = decision;
  const scored = score !== null && [html("b", {}, decimal(score)), threshold && ` · threshold ${decimal(threshold)}`, decision.rarity && quiet(decision.rarity)];
  return [
    back(),
    html("h2", {}, badge(decision.outcome), html("span", {}, logged(decision.headline))),
    findings.map(finding),
    near && section("Near miss", finding(near)),
    facts({
      Rule: only("rule", decision.rule),
      Score: scored,
      "The agent got": decision.notice
        ? html("details", {}, html("summary", {}, decision.got), html("samp", {}, logged(decision.notice)))
        : decision.got,
      "Not scanned": decision.unscanned.length && decision.unscanned.map((why) => html("p", {}, logged(why))),
      Site: decision.site && only("site", decision.site),
      URL: decision.url && loggedUrl(decision.url),
      Client: client && only("client", client),
      Tool: decision.tool && only("tool", decision.tool),
      Reference: [html("code", {}, logged(decision.id)), " ", html("time", {}, `${utc(decision.time)} UTC`)],
    }),
    decision.opinion && opinion(decision.opinion),
    section(client ? ["Before and after, for the client ", logged(client)] : "Before and after, among decisions that name no client",
      steps(decision.around, decision)),
    quiet(logged(decision.versions)),
  ];
}

export function campaignView(campaign) {
  const { key, wordings, passages } = campaign;
  const names = (kind, total, top) => [
    html("ul", { class: "spread" }, top.map(([name, count]) => html("li", {}, only(kind, name), html("span", {}, number(count))))),
    total > top.length && html("a", { href: link({ campaign: key, tab: `${kind}s` }) }, `All ${number(total)} ${kind}s`),
  ];
  const [shown, ...others] = wordings.map((passage) => passageCard(passage, `seen ${number(passage.count)}×`, `score ${decimal(passage.score)}`));
  return [
    back(),
    html("h2", {}, `${counted(campaign.count, "decision")} on ${counted(campaign.sites, "site")}, for ${counted(campaign.clients, "client")}`),
    shown,
    facts({
      "First seen": `${utc(campaign.first)} UTC`,
      "Last seen": `${utc(campaign.last)} UTC`,
      Sites: names("site", campaign.sites, campaign.top_sites),
      Clients: names("client", campaign.clients, campaign.top_clients),
    }),
    passages > 1 && section(counted(passages - 1, "other wording"),
      others,
      passages > wordings.length && quiet(`${number(passages - wordings.length)} more are not shown.`),
      html("button", { "data-mark": "harmless", "data-campaign": key }, `Mark all ${number(passages)} wordings as harmless`)),
    section("Latest decisions", steps(campaign.latest), html("a", { href: link({ campaign: key, tab: null }) }, "Show them all")),
  ];
}
