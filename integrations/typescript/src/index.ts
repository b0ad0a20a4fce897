export { Guard, type GuardOptions } from "./guard.js";
export type { Outgoing, ScanOptions, Session, SessionOptions, View } from "./session.js";
export { type Action, ContentBlocked, type Finding, type Verdict } from "./verdict.js";
