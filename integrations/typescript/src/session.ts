import { randomBytes, randomUUID } from "node:crypto";
import { postAndWait } from "./blocking.js";
import { NO_REPLY, type Post, post, type Reply } from "./http.js";
import type { Server } from "./server.js";
import { isPlain } from "./values.js";
import { isClean, readable, type Verdict } from "./verdict.js";

export type View = "html" | "markdown" | "accessibility" | "text" | "json" | "screenshot";

export interface SessionOptions {
  /** The name that the policy's rules and the logs use. */
  client?: string;
  /** What the user asked for. Only a second opinion reads it. */
  task?: string;
  /** Called with each verdict. If it throws, the decision stands. */
  onVerdict?: (verdict: Verdict<unknown>) => unknown;
}

export interface ScanOptions {
  /** Without a view, the format is told from `contentType` and the content. */
  view?: View;
  contentType?: string;
  /** Where the content came from, for the policy's rules. It is never fetched. */
  url?: string;
  /** The tool that returned it. */
  tool?: string;
  /** The HTML of the page that it was read from, whose hostile posts it must not show. */
  page?: string;
  /** The mildest edit that the content can take. Data that a program parses takes no warning. */
  carries?: "warning" | "redaction" | "neither";
  /** If false, a label such as image/png is not believed. */
  showsMedia?: boolean;
  /** If false, a clean verdict is neither logged nor given to `onVerdict`. */
  recordsClean?: boolean;
  /** If false, no second opinion is asked. */
  asks?: boolean;
  /** The request that this answers, or `call` for a tool. A notice says that it went through. */
  method?: string;
  status?: number;
  /** Give each finding its text, which is the injection. */
  withText?: boolean;
}

/** A request or typed text on its way to a site, or the arguments of a tool. */
export type Outgoing =
  | {
      url: string;
      method?: string;
      headers?: [string, string][];
      body?: Uint8Array;
      unread?: string;
    }
  | { tool: string; arguments: unknown };

export interface Connection {
  server: Server;
  whenDown: "block" | "allow";
  timeout: number;
}

/** `isConverted`: what the server checks is not what was sent, so only its answer will do. */
type Asked = ScanOptions & { isConverted?: boolean };

type Answer = Verdict<unknown> & { contentBase64?: string; watchesRequests: boolean };

/** More than this cannot be put into one JSON text. */
export const LARGEST_CONTENT = 256 << 20;

// As JSON, a Map, a Response or a promise would be {}, which is clean.
const NOT_JSON = "content must be a string, a Uint8Array, or a JSON object or array";

/** All that an adapter talks to. `Guard.session` makes one. */
export class Session {
  /** While this is false, the server would refuse no request. */
  watchesRequests = false;
  /** Awaited after each answer, so that an adapter can begin to hold requests. */
  afterAnswer: (() => Promise<void>) | undefined;
  readonly #id = randomUUID();
  readonly #connection: Connection;
  readonly #options: SessionOptions;

  constructor(connection: Connection, options: SessionOptions) {
    this.#connection = connection;
    this.#options = options;
  }

  /** Start the guard's own server, if it has one, and learn `watchesRequests`. */
  async open(): Promise<void> {
    const reply = await this.#post("session", {});
    if (reply.status === 401) throw new Error("the guard's server refused the token");
    this.#answer(reply);
  }

  async check<Content>(content: Content, options: ScanOptions = {}): Promise<Verdict<Content>> {
    if (content instanceof Uint8Array && content.length > LARGEST_CONTENT) {
      return this.unread("it is too large to send to the guard's server", content, options);
    }
    return this.#ask("scan", scanFields(content, options), content, options);
  }

  /** `check` for a caller that cannot wait for a promise. It blocks this thread. */
  checkSync<Content>(content: Content, options: ScanOptions = {}): Verdict<Content> {
    const request = this.#request("scan", scanFields(content, options));
    const verdict = this.#verdict(request ? postAndWait(request) : NO_REPLY, content, options);
    this.afterAnswer?.().catch(() => undefined); // the next call that waits reports it
    return verdict;
  }

  /** The HTML of a page and of each of its frames, joined in one view. */
  checkPage(documents: string[], view: "html" | "markdown", url?: string): Promise<Verdict> {
    return this.#ask("page", { documents, view, url }, documents.join("\n"), { isConverted: true });
  }

  /** For content that cannot be got at, such as a link to a file. The agent reads `why`. */
  async unread<Content>(
    why: string,
    content: Content,
    { url, tool, contentType, method }: ScanOptions = {},
  ): Promise<Verdict<Content>> {
    return this.#ask("unread", { why, url, tool, method, content_type: contentType }, content);
  }

  /** `null` if the policy has nothing against it. Do not send it if the action is `block`. */
  async checkRequest(outgoing: Outgoing): Promise<Verdict | null> {
    const body = "body" in outgoing && outgoing.body ? base64(outgoing.body) : undefined;
    const fields = { ...outgoing, body: undefined, body_base64: body };
    const reply = await this.#post("tool" in outgoing ? "tool-call" : "request", fields);
    return reply.status === 204 ? null : this.#verdict(reply, "", {}, "request");
  }

  /** `checkRequest`, which rejects with ContentBlocked if it must not be sent. */
  async permit(outgoing: Outgoing): Promise<void> {
    const refusal = await this.checkRequest(outgoing);
    if (refusal) readable(refusal);
  }

  async #ask<Content>(route: string, fields: object, content: Content, options: Asked = {}) {
    const verdict = this.#verdict(await this.#post(route, fields), content, options);
    await this.afterAnswer?.();
    return verdict;
  }

  async #post(route: string, fields: object): Promise<Reply> {
    await this.#connection.server.start();
    const request = this.#request(route, fields);
    return request ? post(request) : NO_REPLY;
  }

  #request(route: string, fields: object): Post | undefined {
    const { server, timeout } = this.#connection;
    const { client, task } = this.#options;
    if (!server.url) return undefined;
    const headers = {
      authorization: `Bearer ${server.token}`,
      "content-type": "application/json",
      "x-session-id": this.#id,
    };
    const body = JSON.stringify({ client, task, ...fields }, refusingCollections);
    return { url: `${server.url}/v1/${route}`, headers, body, timeout };
  }

  #answer({ status, body }: Reply): Partial<Answer> {
    let answer: Partial<Answer> & { error?: string };
    try {
      answer = { ...(inCamelCase(JSON.parse(body)) as object) };
    } catch {
      return {};
    }
    if (status === 400) throw new TypeError(`browsesafe-guard: ${answer.error ?? "bad request"}`);
    if (status !== 200) return {};
    this.watchesRequests = answer.watchesRequests ?? this.watchesRequests;
    return answer;
  }

  #verdict<Content>(reply: Reply, sent: Content, options: Asked, what = "content") {
    const { contentBase64: bytes, ...answer } = this.#answer(reply);
    delete answer.watchesRequests;
    const verdict = (answer.action ? answer : this.#unscanned(reply, what)) as Verdict<Content>;
    if (verdict.action === "allow" && !(answer.action && options.isConverted)) {
      verdict.content = sent;
    } else if (bytes !== undefined) verdict.content = Buffer.from(bytes, "base64") as Content;
    if (options.recordsClean !== false || !isClean(verdict)) void this.#report(verdict);
    return verdict;
  }

  /** Whatever kept the server from giving a verdict, the content was not read. */
  #unscanned({ status }: Reply, what: string): Verdict {
    const action = this.#connection.whenDown === "allow" ? "allow" : "block";
    const why = `the guard's server ${status ? `answered with status ${status}` : "did not answer"}`;
    const [rule, id] = ["on_unscanned", randomBytes(8).toString("hex")];
    const notice = `browsesafe-guard blocked this ${what}: it could not be checked: ${why}`;
    const content = `${notice} (rule ${rule}, reference ${id}).`;
    const nothing = {
      injected: null,
      score: null,
      findings: [],
      warning: null,
      secondOpinion: null,
    };
    return {
      action,
      would: action,
      content,
      unscanned: [why],
      rule,
      id,
      withheld: action === "block",
      ...nothing,
    };
  }

  async #report(verdict: Verdict<unknown>): Promise<void> {
    try {
      await this.#options.onVerdict?.({ ...verdict });
    } catch (error) {
      process.emitWarning(`onVerdict failed: ${String(error)}`, "BrowsesafeGuard");
    }
  }
}

function scanFields(content: unknown, options: ScanOptions): object {
  const { view, url, tool, page, carries, asks, method, status } = options;
  if (!(typeof content === "string" || content instanceof Uint8Array || isPlain(content))) {
    throw new TypeError(NOT_JSON);
  }
  return {
    ...(content instanceof Uint8Array ? { content_base64: base64(content) } : { content }),
    ...{ view, url, tool, page, carries, asks, method, status },
    content_type: options.contentType,
    shows_media: options.showsMedia,
    records_clean: options.recordsClean,
    with_text: options.withText,
  };
}

function refusingCollections(_: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) throw new TypeError(NOT_JSON);
  return value;
}

function inCamelCase(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inCamelCase);
  if (!isPlain(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [
      key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()),
      key === "content" ? field : inCamelCase(field),
    ]),
  );
}

function base64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
}
