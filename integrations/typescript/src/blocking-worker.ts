import { parentPort } from "node:worker_threads";
import type { Job } from "./blocking.js";
import { post } from "./http.js";

parentPort?.on("message", ({ request, port, isDone }: Job) => {
  void post(request).then((reply) => {
    port.postMessage(reply);
    Atomics.store(isDone, 0, 1);
    Atomics.notify(isDone, 0);
  });
});
