import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";

/** How to start a server. The first four are the options of `browsesafe-guard serve`. */
export interface ServerOptions {
  /** `balanced`, `strict`, `tolerant`, `monitor` or a policy file. */
  policy?: string;
  model?: string;
  device?: "auto" | "cpu" | "cuda";
  /** A file to append a record of each decision to. */
  audit?: string;
  /** The program and its first arguments. By default, `browsesafe-guard` on PATH. */
  command?: readonly [string, ...string[]];
}

export const SERVER_FLAGS = ["policy", "model", "device", "audit"] as const;

export interface Server {
  readonly token: string;
  /** Known once it has started. */
  readonly url: string | undefined;
  /** Rejects only if it has never run. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

export function runningServer(url: string, token: string): Server {
  const nothing = () => Promise.resolve();
  return { url: new URL(url).href.replace(/\/+$/, ""), token, start: nothing, stop: nothing };
}

/** A child process on a free loopback port. It ends with this one, and is restarted if it dies. */
export class OwnServer implements Server {
  readonly token = randomBytes(32).toString("hex");
  url: string | undefined;
  #child: ChildProcess | undefined;
  #starting: Promise<void> | undefined;
  #hasRun = false;
  readonly #options: ServerOptions;

  constructor(options: ServerOptions) {
    this.#options = options;
  }

  start(): Promise<void> {
    return (this.#starting ??= this.#spawn().catch((error: unknown) => {
      this.#starting = undefined;
      if (!this.#hasRun) throw error;
    }));
  }

  async stop(): Promise<void> {
    await this.#starting?.catch(() => undefined);
    const child = this.#child;
    if (!child) return;
    child.ref();
    child.stdin?.end();
    await once(child, "exit");
  }

  async #spawn(): Promise<void> {
    const options = this.#options;
    const [program, ...first] = options.command ?? ["browsesafe-guard"];
    const flags = SERVER_FLAGS.flatMap((name) =>
      options[name] ? `--${name}=${options[name]}` : [],
    );
    const child = spawn(
      program,
      [...first, "serve", "--listen=127.0.0.1:0", "--until-stdin-closes", ...flags],
      { env: { ...process.env, BROWSESAFE_GUARD_TOKEN: this.token }, windowsHide: true },
    );
    let complaint = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      if (this.#child === child) process.stderr.write(text);
      else complaint += text;
    });
    this.url = await new Promise<string>((resolve, reject) => {
      const fail = (why: string) => {
        reject(new Error(`browsesafe-guard did not start: ${why}`));
      };
      createInterface(child.stdout).on("line", (line) => {
        const url = /^serving on (http:\S+)$/.exec(line)?.[1];
        if (url) resolve(url);
      });
      child.on("error", ({ message }) => {
        fail(`${message}. Install the Python package with its [serve] extra, or give \`command\`.`);
      });
      child.on("close", () => {
        fail(complaint.trim());
      });
    });
    [this.#child, this.#hasRun] = [child, true];
    child.on("exit", () => {
      this.#child = this.#starting = this.url = undefined; // another program may take the port
    });
    for (const handle of [child, ...(child.stdio as unknown as Socket[])]) handle.unref();
  }
}
