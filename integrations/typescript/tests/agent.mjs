// Runs the JavaScript of the tests: one JSON line in, one out. See conftest.py.

import { createInterface } from "node:readline";
import { inspect } from "node:util";
import * as core from "browsesafe-guard";
import * as adapter from "browsesafe-guard/playwright";
import { chromium } from "playwright";

const { url, token, launch } = JSON.parse(process.argv[2]);
const guard = new core.Guard({ url, token });
const browser = await chromium.launch(launch);
const AsyncFunction = (async () => {}).constructor;

/** A page in a new context, which is protected unless `options` is null. */
async function open(options = {}) {
  const context = await browser.newContext();
  context.setDefaultTimeout(30_000);
  if (options) await adapter.protect(context, { guard, ...options });
  return context.newPage();
}

/** What the agent gets from a read: its result, or all that its error shows. */
async function received(read) {
  try {
    return await read();
  } catch (error) {
    return { thrown: error.name, shown: inspect(error, { depth: 9 }) };
  }
}

function withBytes(key, value) {
  return this[key] instanceof Uint8Array
    ? { base64: Buffer.from(this[key]).toString("base64") }
    : value;
}

const [load, resolve] = [(name) => import(name), (name) => import.meta.resolve(name)];
const tools = {
  ...core,
  ...adapter,
  guard,
  browser,
  launch,
  open,
  received,
  inspect,
  load,
  resolve,
};
for await (const line of createInterface(process.stdin)) {
  const { code, given } = JSON.parse(line);
  const names = { ...tools, ...given };
  const run = new AsyncFunction(...Object.keys(names), code);
  const answer = await run(...Object.values(names)).then(
    (value) => ({ value: value ?? null }),
    (error) => ({ error: inspect(error) }),
  );
  await Promise.all(browser.contexts().map((context) => context.close()));
  console.log(JSON.stringify(answer, withBytes));
}
await browser.close();
