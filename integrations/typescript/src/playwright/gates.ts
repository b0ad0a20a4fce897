// Put a gate on every public method of Playwright's classes, but for those listed here. A method
// that a later Playwright adds is therefore checked.
//
// Playwright exports no classes, so each is gated when its first object is met. The gates are on
// the prototypes, and so cover the objects that the program already has.

import type { BrowserContext } from "playwright-core";
import { checkValueSync, INCIDENTAL, isHandle, isPlain } from "../values.js";
import { anyValue, type Call, checkedError, READS, tellOfRefusal } from "./reads.js";
import {
  kindOf,
  type Method,
  originals,
  scopeOf,
  scopes,
  sources,
  UNSUPPORTED,
  urlOf,
} from "./scope.js";
import { SENDS } from "./sends.js";

/** What Playwright or the program wrote, and no page. */
export const NO_PAGE_CONTENT: Record<string, string[]> = {
  ConsoleMessage: ["type"],
  Dialog: ["type"],
  Locator: ["description"],
  Request: ["resourceType"],
  Video: ["path"],
};
/** These belong to no context. */
export const UNOWNED = [
  "Browser",
  "BrowserType",
  "Playwright",
  "LocalUtils",
  "Android",
  "Electron",
];
/** A listener's arguments are checked when the event is emitted. */
export const EMITTER_METHODS = [
  "on",
  "once",
  "off",
  "addListener",
  "prependListener",
  "removeListener",
  "removeAllListeners",
];

const BASE_CLASSES = ["ChannelOwner", "EventEmitter", "Object", "Readable"];
// Private, but their results are printed by console.log() and by a failed expect().
const ALSO_GATED = ["_inspect", "_expect"];
const PLAYWRIGHT_ITSELF = /node_modules[\\/][\w-]+wright-core[\\/]lib[\\/]/;

const gatedClasses = new WeakSet<object>();
const watchedConnections = new WeakSet<object>();

interface Connection {
  _objects?: Map<string, object>;
  _createRemoteObject?: Method;
}

export function installGates(context: BrowserContext): void {
  const connection = (context as { _connection?: Connection })._connection;
  const create = connection?._createRemoteObject;
  if (!connection?._objects || !create) throw new Error(UNSUPPORTED);
  if (watchedConnections.has(connection)) return;
  watchedConnections.add(connection);
  for (const object of connection._objects.values()) meet(object);
  connection._createRemoteObject = function (...args) {
    const object = create.apply(this, args) as object;
    meet(object);
    return object;
  };
}

/** Gate the class of each object of Playwright in a value, and of their public fields. */
export function meet(value: unknown, source?: object, depth = 2): void {
  if (isPlain(value) || value instanceof Map) {
    const items = value instanceof Map ? value.values() : Object.values(value);
    if (depth) for (const item of items) meet(item, source, depth - 1);
    return;
  }
  if (!isHandle(value) || UNOWNED.includes(kindOf(value)) || sources.has(value)) return;
  if (source && !("_guid" in value)) sources.set(value, source);
  for (
    let each = Object.getPrototypeOf(value) as object;
    ;
    each = Object.getPrototypeOf(each) as object
  ) {
    if (gatedClasses.has(each) || BASE_CLASSES.includes(kindOf(each))) break;
    gateClass(each);
  }
  if (source) return; // only pages, frames and contexts have objects in public fields
  for (const [name, field] of Object.entries(value))
    if (!name.startsWith("_")) meet(field, value, 0);
  if (kindOf(value) === "Frame") meet((value as { locator: Method }).locator("*"), value);
}

function gateClass(prototype: object): void {
  gatedClasses.add(prototype);
  const kind = kindOf(prototype);
  if ("emit" in prototype) replace(prototype, "emit", gatingEvents);
  if (kind === "BindingCall") {
    // The way to every function of the program that a page can call.
    replace(
      prototype,
      "call",
      (call) =>
        function (handler) {
          return call.call(this, gatingArguments(this, handler as Method));
        },
    );
    return;
  }
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    const isListed = [
      ...EMITTER_METHODS,
      "constructor",
      "emit",
      ...(NO_PAGE_CONTENT[kind] ?? []),
    ].includes(name);
    const isPublic = !name.startsWith("_") && !isListed;
    if (typeof value !== "function") continue;
    if (isPublic) offerBoth(prototype, name, value as Method);
    else if (ALSO_GATED.includes(name))
      replace(prototype, name, (method) => gated(kind, name, method));
  }
}

function replace(prototype: object, name: string, wrap: (method: Method) => Method): void {
  const method = Reflect.get(prototype, name) as Method;
  if (originals.has(method)) return; // inherited from a class that is gated
  const value = wrap(method);
  originals.set(value, method);
  Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
}

/** Playwright's methods call each other, and need the true values: a route matches on url(). */
function offerBoth(prototype: object, name: string, method: Method): void {
  const withGate = gated(kindOf(prototype), name, method);
  originals.set(withGate, method);
  function get(): Method {
    return scopes.size && !PLAYWRIGHT_ITSELF.test(fileOfCaller(get)) ? withGate : method;
  }
  function set(this: object, value: unknown): void {
    Object.defineProperty(this, name, { value, writable: true, configurable: true });
  }
  Object.defineProperty(prototype, name, { get, set, configurable: true });
}

function fileOfCaller(callee: () => unknown): string {
  const { stackTraceLimit } = Error;
  const prepare: unknown = Reflect.get(Error, "prepareStackTrace");
  Error.stackTraceLimit = 1;
  Error.prepareStackTrace = (_, sites) => sites[0]?.getFileName();
  const holder: { stack?: string } = {};
  Error.captureStackTrace(holder, callee);
  const file = holder.stack ?? "";
  Object.assign(Error, { stackTraceLimit, prepareStackTrace: prepare });
  return file;
}

function gated(kind: string, name: string, method: Method): Method {
  const gate = SENDS[`${kind}.${name}`] ?? READS[`${kind}.${name}`] ?? READS[name] ?? anyValue;
  return function (...given) {
    const scope = scopeOf(this);
    if (!scope) return method.apply(this, given);
    const met = (result: unknown) => (meet(result, this), result);
    const make = (...args: unknown[]) => {
      let result;
      try {
        result = method.apply(this, withGatedHandlers(this, `${kind}.${name}`, args));
      } catch (error) {
        throw checkValueSync(scope.session, error, { ...INCIDENTAL, url: urlOf(this) }).value;
      }
      if (!(result instanceof Promise)) return met(result);
      const failed = async (error: unknown) => {
        throw await checkedError(scope, this, error);
      };
      return result.then(met, failed).finally(() => {
        if (name !== "close") tellOfRefusal(scope);
      });
    };
    return gate({ scope, source: this, name, args: given, make } satisfies Call);
  };
}

/** The few handlers that get text by another way than an event or a binding. */
function withGatedHandlers(source: object, method: string, args: unknown[]): unknown[] {
  if (/^WebSocketRoute\.on[A-Z]/.test(method)) return [gatingArguments(source, args[0] as Method)];
  const options = args[0] as { onFrame?: (frame: object) => unknown } | undefined;
  if (method !== "Screencast.start" || !options?.onFrame) return args;
  const { onFrame } = options;
  const checking = (frame: { data: Buffer }) =>
    onFrame({ ...frame, data: checked(source, frame.data) });
  return [{ ...options, onFrame: checking }];
}

function gatingEvents(emit: Method): Method {
  return function (event, ...args) {
    const isHeard = (this as NodeJS.EventEmitter).listenerCount(event as string) > 0;
    return emit.call(this, event, ...(isHeard ? args.map((arg) => checked(this, arg)) : args));
  };
}

function gatingArguments(source: object, handler: Method): Method {
  return function (...args) {
    // A binding's first argument holds its page and frame, and comes from Playwright.
    const own = kindOf(source) === "BindingCall" ? args.splice(0, 1) : [];
    return handler.call(
      this,
      ...own,
      ...(args.length === 1 ? [checked(source, args[0])] : checked(source, args)),
    );
  };
}

/** At once, so that events keep their order. */
function checked<Value>(source: object, value: Value): Value {
  const scope = scopeOf(source);
  if (!scope) return value;
  meet(value, source);
  return checkValueSync(scope.session, value, { ...INCIDENTAL, url: urlOf(source) }).value;
}
