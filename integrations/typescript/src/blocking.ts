// Methods such as page.url() return at once, so their scan must too. A worker thread makes the
// request while this thread waits for it.

import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
} from "node:worker_threads";
import { NO_REPLY, type Post, type Reply } from "./http.js";

export interface Job {
  request: Post;
  port: MessagePort;
  isDone: Int32Array;
}

const GRACE = 5000; // for the worker's start, and the last pause between attempts

let worker: Worker | undefined;

export function postAndWait(request: Post): Reply {
  // The program's own flags, such as --eval, are not for the worker.
  worker ??= new Worker(new URL("blocking-worker.js", import.meta.url), { execArgv: [] });
  worker.unref();
  const { port1: replies, port2: port } = new MessageChannel();
  const isDone = new Int32Array(new SharedArrayBuffer(4));
  worker.postMessage({ request, port, isDone } satisfies Job, [port]);
  Atomics.wait(isDone, 0, 0, request.timeout + GRACE);
  const reply = receiveMessageOnPort(replies)?.message as Reply | undefined;
  replies.close();
  return reply ?? NO_REPLY;
}
