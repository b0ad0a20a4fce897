// Which protection, if any, covers an object of Playwright.

import type { BrowserContext, Frame } from "playwright-core";
import type { Session } from "../session.js";
import type { Verdict } from "../verdict.js";

/** The guard at work on one browser context. */
export interface Scope {
  context: BrowserContext;
  session: Session;
  /** By reference, the verdicts of loads whose response Playwright has yet to announce. */
  blockedLoads: Map<string, Verdict<unknown>>;
  /** The last document of each frame: its URL, and the verdict if a notice stands in its place. */
  documents: WeakMap<Frame, { url: string; blocked?: Verdict<unknown> }>;
  /** The URLs of the documents that were held and passed most lately. */
  passedLoads: Set<string>;
  /** The HTML that each frame had when it was last found to hold no hostile record. */
  cleanPages: WeakMap<Frame, string>;
  /** A page's own attempt to save a mark. The page may not show that it failed, so a call does. */
  refusedSave?: Verdict<unknown>;
}

export const UNSUPPORTED = "browsesafe-guard does not support this version of Playwright";

// The private fields that lead from an object to its owner. The first one that is set counts.
const LINKS = ["_frame", "_page", "_worker", "_parent", "_request"];

export const scopes = new Map<object, Scope>();
/** For an object that has no such field: the one that it was got from. */
export const sources = new WeakMap<object, object>();

export function scopeOf(object: object): Scope | undefined {
  for (const owner of ownersOf(object)) if (scopes.has(owner)) return scopes.get(owner);
  return undefined;
}

/** The frame that an object reads from. That of a page is its main frame. */
export function frameOf(object: object): Frame | undefined {
  for (const owner of ownersOf(object)) {
    if (kindOf(owner) === "Frame") return owner as Frame;
    if (kindOf(owner) === "Page") return raw(owner, "mainFrame")() as Frame;
  }
  return undefined;
}

export function urlOf(object: object): string | undefined {
  const source = /^(API)?Response$|^Download$/.test(kindOf(object)) ? object : frameOf(object);
  return source && (raw(source, "url")() as string);
}

/** Nothing if the host has changed: a page must not borrow the rules of the next one. */
export function urlSince(object: object, earlier: string | undefined): string | undefined {
  const url = urlOf(object);
  const site = (address = "") => (URL.canParse(address) ? new URL(address).origin : address);
  return site(url) === site(earlier) ? url : undefined;
}

/** The verdict whose notice the object's frame shows in place of a page. */
export function noticeIn(scope: Scope, object: object): Verdict<unknown> | undefined {
  const frame = frameOf(object);
  const last = frame && scope.documents.get(frame);
  return frame && last?.url === withoutHash(urlOf(frame)) ? last.blocked : undefined;
}

export function withoutHash(url = ""): string {
  return url.replace(/#.*/s, "");
}

/** The name of its class in Playwright's docs. The bundler adds marks to some. */
export function kindOf(object: object): string {
  return object.constructor.name.replace(/^_|\d+$/g, "");
}

export type Method = (this: object, ...args: unknown[]) => unknown;

/** From each gated method to the one that Playwright defines. */
export const originals = new WeakMap<Method, Method>();

/** A bound method, without its gate. */
export function raw(object: object, name: string): (...args: unknown[]) => unknown {
  const method = Reflect.get(object, name) as Method;
  return (originals.get(method) ?? method).bind(object);
}

function* ownersOf(object: object): Generator<object> {
  for (let owner: object | undefined = object; owner;) {
    yield owner;
    const fields = owner as Record<string, object | undefined>;
    owner = LINKS.map((link) => fields[link]).find(Boolean) ?? sources.get(owner);
  }
}
