// How the result of each method is checked.

import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, extname } from "node:path";
import { Readable } from "node:stream";
import type { Frame, Response } from "playwright-core";
import { LARGEST_CONTENT, type ScanOptions, type View } from "../session.js";
import { checkValue, checkValueSync, holdsText, INCIDENTAL, VALUE } from "../values.js";
import { ContentBlocked, readable, type Verdict } from "../verdict.js";
import { noticePage } from "./loads.js";
import {
  frameOf,
  kindOf,
  noticeIn,
  raw,
  type Scope,
  urlOf,
  urlSince,
  withoutHash,
} from "./scope.js";

/** A call to Playwright that has not been made yet. */
export interface Call {
  scope: Scope;
  source: object;
  name: string;
  args: unknown[];
  make: (...args: unknown[]) => unknown;
}

export type Gate = (call: Call) => unknown;

/** An APIResponse does not know the method of its request. */
export const fetchMethods = new WeakMap<object, string>();

// On a notice these would answer "nothing here", which the agent must not believe.
const READS_THE_DOCUMENT =
  /^(\$|all(Inner|Text|$)|aria|content$|count|elementHandle|evaluate|getAttribute|inner|inputValue|is[VHEDC]|pdf|screenshot|textContent|title)/;

const READS_A_PART =
  /^(\$+eval|all(Inner|Text)|aria|evaluate|getAttribute|inner|inputValue|jsonValue|textContent)/;

/** A method that returns a promise rejects when it is blocked. Any other gives the notice. */
export function anyValue(call: Call): unknown {
  const { scope, source } = call;
  const firstUrl = urlOf(source);
  const result = call.make(...call.args);
  if (!(result instanceof Promise)) {
    return checkValueSync(scope.session, result, { ...INCIDENTAL, url: firstUrl }).value;
  }
  return result.then(async (value: unknown) => {
    if (value !== undefined) refuseNotice(call);
    const options = { ...VALUE, ...requestOf(source), url: urlSince(source, firstUrl) };
    const page = holdsText(value) ? await pageOf(call) : undefined;
    const checked = await checkValue(scope.session, value, { ...options, page });
    notePage(call, page, checked.verdict);
    if (checked.verdict) readable(checked.verdict);
    return checked.value;
  });
}

/** Errors quote elements, script errors and URLs. One that is changed keeps its class. */
export async function checkedError(scope: Scope, source: object, error: unknown): Promise<unknown> {
  const blocked = noticeIn(scope, source);
  if (blocked && (error as Error).name === "TimeoutError") return new ContentBlocked(blocked);
  return (await checkValue(scope.session, error, { ...INCIDENTAL, url: urlOf(source) })).value;
}

export function tellOfRefusal(scope: Scope): void {
  const refusal = scope.refusedSave;
  scope.refusedSave = undefined;
  if (refusal) throw new ContentBlocked(refusal);
}

/** So that a notice can say that the request went through. */
function requestOf(response: object): ScanOptions {
  if (!/^(API)?Response$/.test(kindOf(response))) return {};
  const request = "request" in response && (raw(response, "request")() as object);
  const method = request ? (raw(request, "method")() as string) : fetchMethods.get(response);
  return { method, status: (raw(response, "status")() as number) || undefined };
}

function refuseNotice({ scope, source, name }: Call): void {
  const blocked = READS_THE_DOCUMENT.test(name) && noticeIn(scope, source);
  if (blocked) throw new ContentBlocked(blocked);
}

async function read(call: Call, options: ScanOptions, args = call.args): Promise<unknown> {
  const firstUrl = urlOf(call.source);
  const content = (await call.make(...args)) as string | Buffer | null;
  refuseNotice(call);
  if (!content?.length) return content;
  const page = typeof content === "string" ? await pageOf(call) : undefined;
  const url = urlSince(call.source, firstUrl);
  const verdict = await call.scope.session.check(content, { ...options, url, page });
  notePage(call, page, verdict);
  return readable(verdict);
}

/** A part of a page does not show which post it belongs to, so the server needs all of it too. */
async function pageOf({ scope, source, name }: Call): Promise<string | undefined> {
  const frame = READS_A_PART.test(name) && frameOf(source);
  if (!frame) return undefined;
  const reading = raw(frame, "content")({ includeShadow: true }) as Promise<string>;
  const page = await reading.catch(() => undefined); // it has moved on since the read
  return page === scope.cleanPages.get(frame) ? undefined : page;
}

function notePage(call: Call, page: string | undefined, verdict?: Verdict<unknown>): void {
  if (page && verdict?.pageHasRemovals === false) {
    call.scope.cleanPages.set(frameOf(call.source) as Frame, page);
  }
}

function text(view: View): Gate {
  return (call) => read(call, { view });
}

function body(call: Call): Promise<unknown> {
  const headers = raw(call.source, "headers")() as Record<string, string>;
  const contentType = headers["content-type"] ?? "text/plain";
  // Whatever its label says, a string is no picture.
  return read(call, {
    ...VALUE,
    ...requestOf(call.source),
    contentType,
    showsMedia: call.name === "body",
  });
}

/** The file is written after the check, with what was checked. */
function saving(options: ScanOptions): Gate {
  return async (call) => {
    const { path, ...rest } = (call.args[0] ?? {}) as { path?: string };
    const extension = extname(path ?? "")
      .slice(1)
      .toLowerCase()
      .replace("jpg", "jpeg");
    const type = call.name === "screenshot" && extension ? { type: extension } : {};
    const data = await read(call, options, [{ ...type, ...rest }]);
    if (path) await save(path, data as Buffer);
    return data;
  };
}

/** A saved state goes back into a browser, so it is saved whole or not at all. */
async function storageState(call: Call): Promise<unknown> {
  const { path, ...rest } = (call.args[0] ?? {}) as { path?: string };
  if (!path) return anyValue(call);
  const state = readable(
    await call.scope.session.check(await call.make(rest), { carries: "neither" }),
  );
  await save(path, JSON.stringify(state, undefined, 2));
  return state;
}

async function download(call: Call): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (await raw(
    call.source,
    "createReadStream",
  )()) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > LARGEST_CONTENT) break; // enough for it to count as unscanned
  }
  const verdict = await call.scope.session.check(Buffer.concat(chunks), {
    ...VALUE,
    url: urlOf(call.source),
  });
  if (verdict.action === "allow") return call.make(...call.args);
  if (call.name === "createReadStream")
    return Readable.from([readable(verdict)], { objectMode: false });
  if (call.name === "saveAs") return save(call.args[0] as string, readable(verdict));
  const path = (await call.make()) as string;
  await (verdict.action === "block" ? rm(path) : save(path, verdict.content));
  readable(verdict);
  return path;
}

async function save(path: string, data: string | Buffer): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, data);
}

async function navigate({ scope, source, args, make }: Call): Promise<unknown> {
  const response = (await make(...args)) as Response | null;
  const frame = frameOf(source) as Frame;
  const blocked = noticeIn(scope, frame);
  if (blocked) throw new ContentBlocked(blocked);
  const url = withoutHash(urlOf(frame));
  if (url === "about:blank" || (response && scope.passedLoads.delete(url))) return response;
  // No hook held it: a data: URL, a route, a service worker, or another browser than Chromium.
  // If it is navigating again, whatever is read later is still checked.
  const html = await (raw(frame, "content")() as Promise<string>).catch(() => "");
  const verdict = await scope.session.check(html, { view: "html", url });
  if (verdict.action !== "block") return response;
  await raw(frame, "goto")("about:blank");
  await raw(frame, "setContent")(noticePage(verdict));
  scope.documents.set(frame, { url: "about:blank", blocked: verdict });
  throw new ContentBlocked(verdict);
}

function setContent(call: Call): unknown {
  call.scope.documents.delete(frameOf(call.source) as Frame);
  return anyValue(call);
}

/** expect() builds its message from the result, and retries if this rejects. */
async function expectation({ scope, source, args, make }: Call): Promise<unknown> {
  const result = await make(...args);
  return (await checkValue(scope.session, result, { ...INCIDENTAL, url: urlOf(source) })).value;
}

/** By method, or by class and method. A method that no table names gets `anyValue`. */
export const READS: Partial<Record<string, Gate>> = Object.assign(Object.create(null) as object, {
  content: text("html"),
  innerHTML: text("html"),
  innerText: text("text"),
  textContent: text("text"),
  title: text("text"),
  ariaSnapshot: text("accessibility"),
  screenshot: saving({ view: "screenshot" }),
  pdf: saving({ contentType: "application/pdf" }),
  storageState,
  "Response.body": body,
  "Response.text": body,
  "APIResponse.body": body,
  "APIResponse.text": body,
  "Download.path": download,
  "Download.saveAs": download,
  "Download.createReadStream": download,
  goto: navigate,
  reload: navigate,
  goBack: navigate,
  goForward: navigate,
  setContent,
  _expect: expectation,
});
