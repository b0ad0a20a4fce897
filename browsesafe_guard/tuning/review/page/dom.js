// Every string from the server may be hostile. It enters the page only as a text node.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

export function html(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...present(children));

// Controls and invisible characters could reorder or hide words. Real scripts need the two joiners.
const INVISIBLE = /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}]/gu;

export const visible = (text) =>
  text.replace(INVISIBLE, (c) => `⟨U+${c.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);

/** Logged text in a line of ours. Its direction stays its own. */
export const logged = (text) => html("bdi", {}, visible(text));

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const decimal = (score) => score.toFixed(score > 0.9995 && score < 1 ? 5 : 3);
export const iso = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19);
export const utc = (seconds) => iso(seconds).replace("T", " ");
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
export const short = (seconds) => `${+iso(seconds).slice(8, 10)} ${MONTHS[iso(seconds).slice(5, 7) - 1]} ${iso(seconds).slice(11)}`;
export const joined = (parts, by = " · ") => present(parts).flatMap((part, index) => (index ? [by, part] : [part]));
export const nameOf = (name, kind) => (name ? logged(name) : `(no ${kind})`);

/** Where an exception holds. A site needs no word to say that it is one. */
export const placeNames = (places) => joined(places.map((place) => logged(place.replace(/^site /, ""))), ", ");

/** What happened, with its name. They are in the order in which they are shown. */
export const OUTCOMES = {
  block: "Blocked",
  "would-block": "Would block",
  redact: "Redacted",
  "would-redact": "Would redact",
  warn: "Warned",
  "would-warn": "Would warn",
  approved: "Approved",
  allow: "Allowed",
};

export const badge = (outcome) => html("span", { class: `badge ${outcome}` }, OUTCOMES[outcome]);

/** A URL reads from left to right, also where its parts do not. */
export const loggedUrl = (url) =>
  html("bdi", { dir: "ltr" }, url.split(/([^\x20-\x7e]+)/).map((part, index) => (index % 2 ? logged(part) : part)));

const FOLD = 160;

/** Long text beside the words that scored is folded, so that those are in sight. */
function folded(text, isBefore) {
  const characters = [...text];
  if (characters.length < 2 * FOLD) return visible(text);
  const unfold = () => node.replaceWith(visible(text));
  const button = html("button", { class: "fold", onclick: unfold }, `… ${number(characters.length - FOLD)} more characters`);
  const kept = visible((isBefore ? characters.slice(-FOLD) : characters.slice(0, FOLD)).join(""));
  const node = html("span", {}, isBefore ? [button, kept] : [kept, button]);
  return node;
}

/** A passage as the text before, in and after the words that scored. */
export const quoted = ([before, scored, after]) =>
  scored ? [folded(before, true), html("mark", {}, visible(scored)), folded(after, false)] : visible(before + after);
