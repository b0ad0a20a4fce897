// Calls to the review command, and the banner that says when one fails.

import { byId } from "./dom.js";

const problems = new Map();
let pending = 0;

function report(name, problem) {
  if (problem) problems.set(name, problem);
  else problems.delete(name);
  byId("problem").textContent = [...problems.values()].at(-1) ?? "";
  byId("problem").hidden = !problems.size;
}

export class Failed extends Error {}

/** A problem stays on show until the same call succeeds. */
export async function call(name, body = {}) {
  let response, text;
  try {
    response = await fetch(name, { method: "POST", body: JSON.stringify(body) });
    text = await response.text();
  } catch {
    report("connection", "The review command does not answer. Is it still running?");
    throw new Failed();
  }
  report("connection", null);
  report(name, response.ok ? null : text);
  if (!response.ok) throw new Failed();
  return JSON.parse(text);
}

/** Shows the page as busy until the work is done. The banner has reported a failed call. */
export async function busy(work) {
  document.body.ariaBusy = ++pending > 0;
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Failed)) throw error;
  } finally {
    document.body.ariaBusy = --pending > 0;
  }
}

let queue = Promise.resolve();

/** Keys can be pressed faster than marks are saved. Each acts on what the one before it left. */
export function inTurn(work) {
  const before = queue;
  queue = busy(() => before.then(work)).catch(reportError);
}
