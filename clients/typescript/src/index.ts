export { Sayso, type Settings } from "./client.js";
export { AlreadyRan, Denied, NotJson, Pending, SaysoError, Unreachable } from "./errors.js";
export type { Description, Guarded, Options, UnsentReceipt } from "./guard.js";
export { digest } from "./json.js";
export type * from "./records.js";
export type { ActionRequest, Terms } from "./requests.js";
