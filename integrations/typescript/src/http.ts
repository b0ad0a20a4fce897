import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export interface Post {
  url: string;
  headers: Record<string, string>;
  body: string;
  timeout: number;
}

/** Status 0 stands for no answer. */
export interface Reply {
  status: number;
  body: string;
}

export const NO_REPLY: Reply = { status: 0, body: "" };

// A server that is busy, or a replica or an idle connection that has just gone.
const WORTH_RETRYING = [0, 500, 502, 503];
const PAUSES = [50, 250, 1000];

// Agents of our own never go through a proxy from the environment, which may be the guard's.
const plain = new http.Agent({ keepAlive: true });
const secure = new https.Agent({ keepAlive: true });

/** It never rejects, and takes at most `timeout` milliseconds and one pause. */
export async function post(request: Post): Promise<Reply> {
  const signal = AbortSignal.timeout(request.timeout);
  let reply = await attempt(request, signal);
  for (const pause of PAUSES) {
    if (signal.aborted || !WORTH_RETRYING.includes(reply.status)) break;
    await sleep(pause);
    reply = await attempt(request, signal);
  }
  return reply;
}

async function attempt({ url, headers, body }: Post, signal: AbortSignal): Promise<Reply> {
  const [{ request }, agent] = url.startsWith("https:") ? [https, secure] : [http, plain];
  try {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request(url, { method: "POST", headers, agent, signal }, resolve)
        .on("error", reject)
        .end(body);
    });
    return { status: response.statusCode ?? 0, body: await text(response) };
  } catch {
    return NO_REPLY;
  }
}
