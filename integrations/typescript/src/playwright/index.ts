import type { BrowserContext, Frame, Page, Response } from "playwright-core";
import { type AdapterOptions, sessionFor } from "../guard.js";
import type { Verdict } from "../verdict.js";
import { installGates } from "./gates.js";
import { hookFor, noteResponse } from "./loads.js";
import { checkedError } from "./reads.js";
import { kindOf, noticeIn, raw, type Scope, scopeOf, scopes, urlOf, urlSince } from "./scope.js";

export interface Protection {
  /** Stop checking. Calling it again does nothing. */
  remove(): Promise<void>;
}

export interface ObserveOptions extends AdapterOptions {
  /** For a screenshot: the whole page, and not only the viewport. */
  fullPage?: boolean;
}

const VIEWS = ["html", "markdown", "accessibility", "screenshot"];

/** Check what the context loads and what is read from it, until it closes. */
export async function protect(
  context: BrowserContext,
  options: AdapterOptions = {},
): Promise<Protection> {
  if (kindOf(context) !== "BrowserContext") {
    throw new TypeError("protect takes a BrowserContext, such as page.context()");
  }
  const scope = newScope(context, options);
  await scope.session.open();
  if (scopes.has(context)) throw new Error("this context is protected already");
  installGates(context);
  const browser = context.browser();
  const hook = browser?.browserType().name() === "chromium" ? await hookFor(browser) : undefined;
  const onResponse = (response: Response) => {
    noteResponse(scope, response);
  };
  const onClose = () => void remove().catch(() => undefined); // the browser may be closing too

  async function remove(): Promise<void> {
    if (scopes.get(context) !== scope) return;
    scopes.delete(context);
    context.off("response", onResponse).off("close", onClose);
    await hook?.update();
  }

  scopes.set(context, scope);
  context.on("response", onResponse).on("close", onClose);
  scope.session.afterAnswer = hook && (() => hook.update());
  await hook?.update();
  return { remove };
}

/**
 * The whole page with its frames and open shadow roots, checked. A blocked page throws nothing:
 * the verdict's content is the notice. Without a guard, the one that protects the page is used.
 */
export function observe(
  page: Page,
  view: "screenshot",
  options?: ObserveOptions,
): Promise<Verdict<Buffer>>;
export function observe(
  page: Page,
  view: "html" | "markdown" | "accessibility",
  options?: ObserveOptions,
): Promise<Verdict>;
export async function observe(
  page: Page,
  view: string,
  options: ObserveOptions = {},
): Promise<Verdict<unknown>> {
  if (!VIEWS.includes(view))
    throw new TypeError(`a page has no view "${view}": use one of ${VIEWS.join(", ")}`);
  const protecting = scopeOf(page);
  const scope = protecting && !options.guard ? protecting : newScope(page.context(), options);
  const firstUrl = urlOf(page);
  let content;
  try {
    content = await capture(page, view, options);
  } catch (error) {
    throw await checkedError(scope, page, error);
  }
  const blocked = protecting && noticeIn(protecting, page);
  if (blocked) return blocked;
  const url = urlSince(page, firstUrl);
  if (Array.isArray(content))
    return scope.session.checkPage(content as string[], view as "html", url);
  return scope.session.check(content, { view: view as "screenshot", url });
}

async function capture(page: Page, view: string, { fullPage }: ObserveOptions): Promise<unknown> {
  // Hiding the caret would edit the page's styles.
  if (view === "screenshot") return raw(page, "screenshot")({ fullPage, caret: "initial" });
  // Any other mode leaves out frames, and makes the agent's element refs invalid.
  if (view === "accessibility") return raw(page, "ariaSnapshot")({ mode: "ai" });
  const html = (frame: object) => raw(frame, "content")({ includeShadow: true }) as Promise<string>;
  // A lazy frame that has not begun to load has no URL, and would never answer.
  const frames = (raw(page, "frames")() as Frame[]).filter(
    (frame) => raw(frame, "parentFrame")() && urlOf(frame),
  );
  // A frame that fails has gone, or is between two documents.
  return Promise.all([html(page), ...frames.map((frame) => html(frame).catch(() => ""))]);
}

function newScope(context: BrowserContext, options: AdapterOptions): Scope {
  const session = sessionFor(options);
  return {
    context,
    session,
    blockedLoads: new Map(),
    documents: new WeakMap(),
    cleanPages: new WeakMap(),
    passedLoads: new Set(),
  };
}
