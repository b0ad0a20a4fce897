// Check any value that came from a page. It may hold cycles, errors, dates, bytes and handles, so
// the server gets a JSON copy, and only what it changed is changed in the value.

import { inspect, isDeepStrictEqual } from "node:util";
import type { ScanOptions, Session } from "./session.js";
import type { Verdict } from "./verdict.js";

type Json = string | number | boolean | null | Json[] | { [key: string]: Json };
type Container = Record<string, unknown>;

/** The value as the agent may have it. If it is blocked, each text in it is the notice. */
export interface Checked<Value> {
  value: Value;
  verdict?: Verdict<unknown>;
}

/** A program may go on to use a value, so no warning is written into it. */
export const VALUE = { carries: "redaction" } as const;
/** For small and frequent values: getters, events and errors. */
export const INCIDENTAL = { ...VALUE, recordsClean: false, asks: false } as const;

const PLAIN_KEY = /^[\w-]{1,24}$/;

export async function checkValue<Value>(session: Session, value: Value, options: ScanOptions) {
  const sent = sendable(value);
  return sent
    ? applied(value, sent, await session.check(sent, labelled(sent, options)))
    : { value };
}

export function checkValueSync<Value>(session: Session, value: Value, options: ScanOptions) {
  const sent = sendable(value);
  return sent ? applied(value, sent, session.checkSync(sent, labelled(sent, options))) : { value };
}

export function isPlain(value: unknown): value is Container {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // Not `=== Object.prototype`: a test runner's sandbox has an Object of its own.
  return Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** An object of the browser's library, such as a Locator. Its methods are checked, not its fields. */
export function isHandle(value: unknown): value is object {
  const isData = isPlain(value) || value instanceof Map || value instanceof Date;
  return typeof value === "object" && value !== null && !isData && textOf(value) === undefined;
}

export function asJson(value: unknown, seen = new Set<unknown>()): Json {
  const text = textOf(value);
  if (text !== undefined) return text;
  if (typeof value === "number" || typeof value === "boolean") return value;
  if (seen.has(value) || !(isPlain(value) || value instanceof Map)) return null;
  seen.add(value);
  if (Array.isArray(value)) return Array.from(value, (item) => asJson(item, seen));
  return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, asJson(item, seen)]));
}

export function holdsText(value: unknown): boolean {
  return Boolean(sendable(value));
}

function sendable(value: unknown): Json | Uint8Array {
  if (value instanceof Uint8Array) return value.length ? value : null;
  const json = asJson(value);
  return hasText(json) ? json : null;
}

function hasText(json: Json): boolean {
  if (Array.isArray(json)) return json.some(hasText);
  return typeof json === "object"
    ? Object.keys(json ?? {}).length > 0
    : typeof json === "string" && !!json;
}

function labelled(sent: unknown, options: ScanOptions): ScanOptions {
  return typeof sent === "string" ? { view: "text", ...options } : options;
}

function applied<Value>(value: Value, sent: unknown, verdict: Verdict<unknown>): Checked<Value> {
  if (verdict.action === "allow") return { value, verdict };
  if (value instanceof Uint8Array)
    return { value: Buffer.from(verdict.content as string) as Value, verdict };
  const isBlocked = verdict.action === "block";
  const checked = isBlocked ? withheld(sent as Json, verdict.content as string) : verdict.content;
  return { value: merged(value, sent as Json, checked as Json) as Value, verdict };
}

function withheld(json: Json, notice: string): Json {
  if (typeof json === "string") return json && notice;
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map((item) => withheld(item, notice));
  return Object.fromEntries(
    Object.entries(json).map(([key, item]) => [
      PLAIN_KEY.test(key) ? key : notice,
      withheld(item, notice),
    ]),
  );
}

/** Only leaves and handles are taken from `value`: a second way to a container was never sent. */
function merged(
  value: unknown,
  sent: Json | undefined,
  checked: Json,
  copies = new Map(),
): unknown {
  const isContainer = isPlain(value) || value instanceof Map;
  if (isContainer && sent === null) return copies.get(value) ?? null;
  if (!isContainer || typeof checked !== "object" || checked === null) {
    return !isContainer && isDeepStrictEqual(sent, checked) ? value : like(value, checked);
  }
  const before = new Map(entriesOf(value));
  const copy = (Array.isArray(checked) ? [] : {}) as Container;
  copies.set(value, copy);
  for (const [key, item] of Object.entries(checked)) {
    const part = merged(before.get(key), (sent as Record<string, Json>)[key], item, copies);
    Object.defineProperty(copy, key, {
      value: part,
      enumerable: true,
      writable: true,
      configurable: true,
    });
  }
  return value instanceof Map ? new Map(Object.entries(copy)) : copy;
}

function like(value: unknown, checked: Json): unknown {
  if (typeof checked !== "string") return checked;
  if (value instanceof Uint8Array) return Buffer.from(checked);
  if (!(value instanceof Error)) return checked;
  const error = Object.setPrototypeOf(
    new Error(checked),
    Object.getPrototypeOf(value) as object,
  ) as Error;
  return Object.assign(error, { name: PLAIN_KEY.test(value.name) ? value.name : "Error" });
}

function entriesOf(value: Container | Map<unknown, unknown>): [string, unknown][] {
  return value instanceof Map
    ? Array.from(value, ([key, item]) => [String(key), item])
    : Object.entries(value);
}

function textOf(value: unknown): string | undefined {
  if (typeof value === "string") return value;
  if (value instanceof URL || value instanceof RegExp) return String(value);
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    return new TextDecoder().decode(value);
  }
  if (!(value instanceof Error)) return undefined;
  // Its stack, name, cause and call log can each quote the page.
  const all = { depth: null, maxArrayLength: null, maxStringLength: null };
  return `${value.message}\n\n${inspect(value, all).replace(value.message, "")}`;
}
