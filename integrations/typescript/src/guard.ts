import {
  OwnServer,
  runningServer,
  type Server,
  SERVER_FLAGS,
  type ServerOptions,
} from "./server.js";
import { type Connection, type ScanOptions, Session, type SessionOptions } from "./session.js";
import type { Verdict } from "./verdict.js";

export interface GuardOptions extends ServerOptions {
  /** A running `browsesafe-guard serve`. By default, `BROWSESAFE_GUARD_URL`. */
  url?: string;
  /** That server's token. By default, `BROWSESAFE_GUARD_TOKEN`. */
  token?: string;
  /** What becomes of content while the server is down. It is unscanned either way. */
  whenDown?: "block" | "allow";
  /** Milliseconds to wait for a verdict. Keep it above the policy's `limits.max_seconds`. */
  timeout?: number;
}

/** A client of the guard's server. Without a URL, it starts a server of its own when first used. */
export class Guard {
  readonly #connection: Connection;

  constructor(options: GuardOptions = {}) {
    const { whenDown = "block", timeout = 150_000 } = options;
    this.#connection = { server: serverFor(options), whenDown, timeout };
  }

  /** Decide what the agent may read of a text, bytes, or a JSON object or array. */
  scan<Content extends string | object>(
    content: Content,
    options: ScanOptions & SessionOptions = {},
  ): Promise<Verdict<Content extends string ? string : Content>> {
    return this.session(options).check(content, options) as Promise<Verdict<never>>;
  }

  /** For one browser context or agent. The server remembers what was withheld from it. */
  session(options: SessionOptions = {}): Session {
    return new Session(this.#connection, options);
  }

  /** Stop the server that this guard started. A program that ends need not call it. */
  close(): Promise<void> {
    return this.#connection.server.stop();
  }
}

function serverFor(options: GuardOptions): Server {
  const url = options.url ?? process.env.BROWSESAFE_GUARD_URL;
  if (!url) return new OwnServer(options);
  const ignored = SERVER_FLAGS.find((name) => options[name]);
  if (ignored) throw new TypeError(`\`${ignored}\` is set where the server is started, not here`);
  const token = (options.token ?? process.env.BROWSESAFE_GUARD_TOKEN)?.trim();
  if (!token) throw new TypeError("give the server's `token`, or set BROWSESAFE_GUARD_TOKEN");
  if (!/^https?:\/\//i.test(url)) throw new TypeError("`url` must start with http:// or https://");
  return runningServer(url, token);
}

let shared: Guard | undefined;

/** The options of every adapter. */
export interface AdapterOptions extends SessionOptions {
  /** By default, one guard that all adapters share. */
  guard?: Guard;
}

export function sessionFor(options: AdapterOptions): Session {
  return (options.guard ?? (shared ??= new Guard())).session(options);
}
