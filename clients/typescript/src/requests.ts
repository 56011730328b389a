import { exactCopy } from "./json.js";
import type { Money } from "./records.js";

/** What may differ between two requests for the same thing. */
export interface Terms {
  /** Requests of one agent with one key are one action. */
  key?: string;
  delegationId?: string;
  context?: Record<string, unknown>;
  expiresAt?: number;
}

export interface ActionRequest extends Terms {
  action: string;
  /** `type:id` */
  resource: string;
  effects: string[];
  input?: unknown;
  spend?: Money | undefined;
}

export function entity(name: string): { type: string; id: string } {
  const colon = name.indexOf(":");
  if (colon < 0) throw new TypeError("a subject or a resource is written `type:id`");
  return { type: name.slice(0, colon), id: name.slice(colon + 1) };
}

/** A misspelt or missing key would pay twice, and a missing grant would lift its bounds. */
export function checkOptions(options: object, known: string[]): void {
  for (const [name, value] of Object.entries(options)) {
    if (!known.includes(name)) throw new TypeError(`there is no option \`${name}\``);
    if ((value ?? "") === "") throw new TypeError(`\`${name}\` is empty; leave it out if there is none`);
  }
}

export function actionBody({ action, resource, effects, input, spend, ...terms }: ActionRequest): object {
  checkOptions(terms, ["key", "delegationId", "context", "expiresAt"]);
  // With a key, sending the request again makes no second action.
  const { key = crypto.randomUUID(), ...rest } = terms;
  const body = { action, resource: entity(resource), effects, spend, idempotencyKey: key, ...rest };
  return { ...exactCopy(body, "request"), input: exactCopy(input ?? null, "input") };
}
