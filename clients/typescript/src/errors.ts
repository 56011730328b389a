import type { Headroom, Receipt } from "./records.js";

interface Details {
  actionId?: string | undefined;
  receipt?: Receipt | undefined;
  headroom?: Headroom | undefined;
  cause?: unknown;
}

/** A refusal. From a guard, every one but `AlreadyRan` means that this call did not run the function. */
export class SaysoError extends Error {
  override name = "SaysoError";
  readonly code: string;
  actionId: string | undefined;
  readonly receipt: Receipt | undefined;
  readonly headroom: Headroom | undefined;

  constructor(code: string, message: string, details: Details = {}) {
    super(message, details);
    this.code = code;
    this.actionId = details.actionId;
    this.receipt = details.receipt;
    this.headroom = details.headroom;
  }
}

/** The action waits for a person. Keep `actionId`, and give it to the guard's `resume`. */
export class Pending extends SaysoError {
  override name = "Pending";
  declare actionId: string;
}

/** The rules, a person, a limit or the clock said no. */
export class Denied extends SaysoError {
  override name = "Denied";
}

/** The action has been started, and will not be again. `receipt` says how it ended, if that is known. */
export class AlreadyRan extends SaysoError {
  override name = "AlreadyRan";
}

/** No sayso answered, or it could not serve the call. */
export class Unreachable extends SaysoError {
  override name = "Unreachable";
}

/** A value would not come back from JSON as it went in. Nothing was sent. */
export class NotJson extends TypeError {
  override name = "NotJson";
}

export function refusal(status: number, code: string, message: string, details: Details): SaysoError {
  if (code === "already_executed" || code === "lease_consumed") return new AlreadyRan(code, message, details);
  return new (status === 403 || status === 429 ? Denied : SaysoError)(code, message, details);
}
