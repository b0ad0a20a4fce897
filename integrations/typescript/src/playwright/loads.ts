// Hold each document that Chromium loads until it is checked; then pass it, or swap in a notice.
//
// This uses the DevTools Fetch domain. With route.fetch() and fulfill(), the target of a redirect
// would run in the origin that redirected. The same session holds requests, once one could be refused.

import { setTimeout as sleep } from "node:timers/promises";
import type { Browser, BrowserContext, CDPSession, Request, Response } from "playwright-core";
import type { Verdict } from "../verdict.js";
import { raw, type Scope, scopes, withoutHash } from "./scope.js";

/** The fields of Fetch.requestPaused that are used here. */
interface Paused {
  requestId: string;
  request: {
    url: string;
    method: string;
    headers: Record<string, string>;
    hasPostData?: boolean;
    postDataEntries?: { bytes?: string }[];
  };
  resourceType: string;
  responseErrorReason?: string;
  responseStatusCode?: number;
  responseHeaders?: { name: string; value: string }[];
}

const REFERENCE_HEADER = "x-browsesafe-guard-reference";
// What Chromium shows as text. It downloads most other types, and a stream never ends.
const SHOWN_AS_TEXT = /^\s*(text\/(html|plain|markdown)|[^;]*([/+]xml|json))\s*(;|$)/i;
const NO_BODY = [204, 205, 304];
const REDIRECTS = [301, 302, 303, 307, 308];
const REMEMBERED_LOADS = 256;
const PATIENCE = 1000;

const hooks = new WeakMap<Browser, Promise<LoadHook>>();

/** One hook a browser, since its session sees the documents of every context. */
export function hookFor(browser: Browser): Promise<LoadHook> {
  const hook =
    hooks.get(browser) ?? browser.newBrowserCDPSession().then((cdp) => new LoadHook(browser, cdp));
  hooks.set(browser, hook);
  return hook;
}

/** Keep `scope.documents` up to date. */
export function noteResponse(scope: Scope, response: Response): void {
  const request = raw(response, "request")() as Request;
  if (!raw(request, "isNavigationRequest")()) return;
  const reference = (raw(response, "headers")() as Record<string, string>)[REFERENCE_HEADER] ?? "";
  const document = {
    url: withoutHash(raw(response, "url")() as string),
    blocked: scope.blockedLoads.get(reference),
  };
  scope.blockedLoads.delete(reference);
  // A popup's first request has a frame, which request.frame() does not give until it has a page.
  const frame = (request as { _initializer?: { frame?: { _object?: object } } })._initializer?.frame
    ?._object;
  if (frame) scope.documents.set(frame as never, document);
}

export function noticePage(verdict: Verdict<unknown>): string {
  const notice = (verdict.content as string).replace(
    /[&<>]/g,
    (sign) => `&#${sign.charCodeAt(0)};`,
  );
  return `<!doctype html><html lang="en"><meta charset="utf-8"><title>Blocked</title><body><p>${notice}</p></body></html>`;
}

export class LoadHook {
  readonly #browser: Browser;
  readonly #cdp: CDPSession;
  readonly #underWay = new Map<Request, BrowserContext>();
  #patterns = "[]";
  #updating = Promise.resolve();

  constructor(browser: Browser, cdp: CDPSession) {
    [this.#browser, this.#cdp] = [browser, cdp];
    cdp.on("Fetch.requestPaused", (event) => void this.#handle(event));
    browser.on("context", (context) => {
      this.#watch(context);
    });
    for (const context of browser.contexts()) this.#watch(context);
  }

  /** Hold what the protected contexts need, and no more. */
  update(): Promise<void> {
    const active = this.#scopes();
    const patterns = [
      ...(active.length ? [{ resourceType: "Document", requestStage: "Response" } as const] : []),
      ...(active.some(({ session }) => session.watchesRequests)
        ? [{ requestStage: "Request" } as const]
        : []),
    ];
    if (this.#patterns === JSON.stringify(patterns)) return this.#updating;
    this.#patterns = JSON.stringify(patterns);
    const sent = patterns.length
      ? this.#cdp.send("Fetch.enable", { patterns })
      : this.#cdp.send("Fetch.disable");
    return (this.#updating = sent.then(
      () => undefined,
      (error: unknown) => {
        if (this.#browser.isConnected()) throw error;
      },
    ));
  }

  #scopes(): Scope[] {
    return this.#browser.contexts().flatMap((context) => scopes.get(context) ?? []);
  }

  #watch(context: BrowserContext): void {
    const end = (request: Request) => this.#underWay.delete(request);
    context.on("request", (request) => this.#underWay.set(request, context));
    context.on("requestfinished", end).on("requestfailed", end);
    context.on("close", () => {
      for (const [request, owner] of this.#underWay) if (owner === context) end(request);
    });
  }

  /** The session does not say whose a request is. Playwright's events do, but they can come later. */
  async #scopesWaitingFor(url: string): Promise<Scope[]> {
    const deadline = performance.now() + PATIENCE;
    while (this.#browser.contexts().length > 1 && performance.now() < deadline) {
      const waiting = [...this.#underWay].filter(
        ([request]) => withoutHash(raw(request, "url")() as string) === url,
      );
      if (waiting.length)
        return [...new Set(waiting.flatMap(([, context]) => scopes.get(context) ?? []))];
      await sleep(5);
    }
    return this.#scopes(); // not knowing whose it is must not mean that it is nobody's
  }

  async #handle(event: Paused): Promise<void> {
    const { requestId } = event;
    const isResponse =
      event.responseStatusCode !== undefined || event.responseErrorReason !== undefined;
    try {
      const blocked = await (isResponse ? this.#checkDocument(event) : this.#checkRequest(event));
      if (!blocked) {
        await this.#cdp.send("Fetch.continueRequest", { requestId });
        return;
      }
      const headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Cache-Control": "no-store",
        [REFERENCE_HEADER]: blocked.id,
      };
      await this.#cdp.send("Fetch.fulfillRequest", {
        requestId,
        responseCode: 403,
        responseHeaders: Object.entries(headers).map(([name, value]) => ({ name, value })),
        body: Buffer.from(noticePage(blocked)).toString("base64"),
      });
    } catch {
      // What was not checked must not load. If this fails too, the tab has closed or moved on.
      await this.#cdp
        .send("Fetch.failRequest", { requestId, errorReason: "Failed" })
        .catch(() => undefined);
    }
  }

  async #checkDocument({
    requestId,
    request,
    responseStatusCode: status,
    responseHeaders = [],
  }: Paused) {
    const headers = new Map(responseHeaders.map(({ name, value }) => [name.toLowerCase(), value]));
    const contentType = headers.get("content-type") ?? "";
    const hasBody =
      status &&
      !NO_BODY.includes(status) &&
      !(REDIRECTS.includes(status) && headers.has("location"));
    const isDownload = /^\s*attachment/i.test(headers.get("content-disposition") ?? "");
    if (!hasBody || isDownload || !SHOWN_AS_TEXT.test(contentType)) return undefined;
    const waiting = await this.#scopesWaitingFor(request.url);
    if (!waiting.length) return undefined;
    const { body, base64Encoded } = await this.#cdp.send("Fetch.getResponseBody", { requestId });
    const content = base64Encoded ? Buffer.from(body, "base64") : body;
    for (const scope of waiting) {
      const verdict = await scope.session.check(content, {
        url: request.url,
        contentType,
        method: request.method,
        status,
      });
      if (verdict.action === "block") return remember(waiting, verdict);
      keepFew(scope.passedLoads.add(request.url));
    }
    return undefined;
  }

  async #checkRequest({ request, resourceType }: Paused) {
    const { url, method, hasPostData, postDataEntries: entries = [] } = request;
    const body = Buffer.concat(entries.map(({ bytes = "" }) => Buffer.from(bytes, "base64")));
    const isWhole =
      !hasPostData || (entries.length > 0 && entries.every(({ bytes }) => bytes !== undefined));
    const unread = isWhole ? undefined : "it is a stream or a file";
    const waiting = await this.#scopesWaitingFor(url);
    for (const scope of waiting.filter(({ session }) => session.watchesRequests)) {
      const verdict = await scope.session.checkRequest({
        url,
        method,
        headers: Object.entries(request.headers),
        body,
        unread,
      });
      if (verdict?.action !== "block") continue;
      if (resourceType === "Document") return remember(waiting, verdict);
      if (verdict.rule.endsWith("on_mark")) scope.refusedSave = verdict;
      return verdict;
    }
    return undefined;
  }
}

function remember(waiting: Scope[], verdict: Verdict<unknown>): Verdict<unknown> {
  for (const { blockedLoads } of waiting) keepFew(blockedLoads.set(verdict.id, verdict));
  return verdict;
}

function keepFew(loads: Set<string> | Map<string, unknown>): void {
  if (loads.size > REMEMBERED_LOADS) loads.delete(loads.keys().next().value as string);
}
