// Calls that send text by another way than the browser's requests, which loads.ts holds.

import type { Request } from "playwright-core";
import { asJson } from "../values.js";
import { anyValue, type Call, fetchMethods, type Gate } from "./reads.js";
import { raw, urlOf } from "./scope.js";

interface FetchOptions {
  method?: string;
  headers?: Record<string, string>;
  params?: string | Record<string, string> | URLSearchParams;
  data?: unknown;
  form?: unknown;
  multipart?: unknown;
}

async function typing(call: Call): Promise<unknown> {
  const { scope, source, args } = call;
  if (scope.session.watchesRequests) {
    const body = Buffer.from(args.findLast((arg) => typeof arg === "string") ?? "");
    await scope.session.permit({ url: urlOf(source) ?? "", method: "typing", body });
  }
  return anyValue(call);
}

async function fetching(call: Call): Promise<unknown> {
  const { scope, name, args } = call;
  const [target, options = {}] = args as [string | Request, FetchOptions?];
  const copied = (part: string) => (typeof target === "string" ? undefined : raw(target, part)());
  const method = (
    (name === "fetch" ? (options.method ?? copied("method") ?? "GET") : name) as string
  ).toUpperCase();
  if (scope.session.watchesRequests) {
    const { baseURL } = (scope.context as { _options?: { baseURL?: string } })._options ?? {};
    const url = new URL((copied("url") ?? target) as string, baseURL);
    for (const [key, value] of new URLSearchParams(options.params))
      url.searchParams.append(key, value);
    const headers = Object.entries(options.headers ?? copied("headers") ?? {});
    const body = await bodyOf(
      options.data ?? options.form ?? options.multipart ?? copied("postDataBuffer"),
    );
    await scope.session.permit({ url: url.href, method, headers, ...body });
  }
  const response = (await anyValue(call)) as object;
  fetchMethods.set(response, method);
  return response;
}

async function bodyOf(content: unknown): Promise<{ body?: Uint8Array; unread?: string }> {
  if (content === undefined || content === null) return {};
  if (content instanceof Uint8Array) return { body: content };
  if (typeof content === "string") return { body: Buffer.from(content) };
  if (content instanceof FormData)
    return { body: new Uint8Array(await new Response(content).arrayBuffer()) };
  if (
    Object.values(content).some(
      (field) => typeof (field as { pipe?: unknown } | null)?.pipe === "function",
    )
  ) {
    return { unread: "it is a stream" };
  }
  return { body: Buffer.from(JSON.stringify(asJson(content))) };
}

function each(kinds: string[], methods: string[], gate: Gate): [string, Gate][] {
  return kinds.flatMap((kind) =>
    methods.map((method): [string, Gate] => [`${kind}.${method}`, gate]),
  );
}

export const SENDS: Partial<Record<string, Gate>> = Object.fromEntries([
  ...each(
    ["Page", "Frame", "Locator", "ElementHandle", "Keyboard"],
    ["fill", "type", "pressSequentially", "insertText"],
    typing,
  ),
  ...each(
    ["APIRequestContext"],
    ["fetch", "get", "head", "post", "put", "patch", "delete"],
    fetching,
  ),
]);
