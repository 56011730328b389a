import { AlreadyRan, Denied, Pending, SaysoError, Unreachable } from "./errors.js";
import { digest, exactCopy } from "./json.js";
import type { ActionState, Lease, Money, Report } from "./records.js";
import { actionBody, checkOptions, type Terms } from "./requests.js";
import { segment, type Transport } from "./transport.js";

/** In seconds, and under the time after which proxies commonly close a silent connection. */
const LONGEST_POLL = 25;
const LONGEST_ERROR = 8192;

/** How a call becomes an action. */
export interface Description<I, R> {
  action: string;
  /** `type:id` */
  resource: string | ((input: I) => string);
  effects: string[];
  spend?: (input: I) => Money;
  /** Calls with the same key are one action. */
  key?: (input: I) => string;
  /** What it really cost, for the receipt. */
  costs?: (result: R) => Money[];
  /** The seconds to wait for a verdict before throwing `Pending`. None by default. */
  wait?: number;
}

export interface Options extends Terms {
  wait?: number;
  /** Ends a wait for a verdict. An action that has started is run and reported all the same. */
  signal?: AbortSignal | undefined;
}

/** A function that runs only when sayso lets it. */
export interface Guarded<I, R> {
  (input: I): Promise<R>;
  /** Goes on with an action that was pending, in any process that has this guard and agent. */
  resume(actionId: string): Promise<R>;
  /** The same guard with these options. */
  using(options: Options): Guarded<I, R>;
}

/** The function has run, and sayso may not know how it ended. `receipt` sends the report later. */
export interface UnsentReceipt {
  actionId: string;
  leaseId: string;
  report: Report;
  cause: unknown;
}

export interface Host {
  transport: Transport;
  onUnsentReceipt: (unsent: UnsentReceipt) => unknown;
}

type Started = ActionState & { lease: Lease };

export function warnUnsent({ actionId, leaseId, report }: UnsentReceipt): void {
  console.warn(`sayso: ${actionId} ${report.status}, but the receipt of ${leaseId} was not sent`);
}

export function guard<I, R>(
  host: Host,
  effect: (input: I) => R | PromiseLike<R>,
  description: Description<I, R>,
  options: Options = {},
): Guarded<I, R> {
  checkOptions(description, ["action", "resource", "effects", "spend", "key", "costs", "wait"]);
  if (/GeneratorFunction/.test(Object.prototype.toString.call(effect))) {
    throw new TypeError("a generator cannot be guarded, since it would run after its receipt");
  }
  const { transport } = host;
  const { wait = description.wait ?? 0, signal, ...ownTerms } = options;

  function requestFor(given: I, terms: Terms): object {
    const { action, resource, effects, spend, key } = description;
    const input = given === undefined ? given : exactCopy(given, "input");
    return actionBody({
      action,
      resource: typeof resource === "string" ? resource : resource(input),
      effects,
      input,
      spend: spend?.(input),
      ...(key && !("key" in terms) && { key: key(input) }),
      ...terms,
    });
  }

  // This guard's own request for the stored input is sent under the stored key. The server then
  // refuses an action that was approved as anything else, such as a cheaper one with that input.
  async function resume(actionId: string): Promise<R> {
    const state = await inspect(actionId);
    if (state.started || state.action.inputExpired) throw stopped(state);
    const { input, idempotencyKey: key = "", actor, context, expiresAt } = state.action;
    let request: object;
    try {
      const terms = exactCopy({ key, delegationId: actor.delegationId, context, expiresAt }, "action");
      request = requestFor(input as I, terms as Terms);
    } catch (cause) {
      const message = "the action was not requested by this guard";
      throw new SaysoError("idempotency_conflict", message, { actionId, cause });
    }
    return carryOut(request, actionId);
  }

  async function carryOut(request: object, actionId?: string): Promise<R> {
    const deadline = performance.now() + wait * 1000;
    const executor = `typescript/${crypto.randomUUID()}`;
    let state: ActionState;
    try {
      do {
        signal?.throwIfAborted();
        state = await start(request, executor);
        actionId = state.action.actionId;
      } while (state.status === "pending" && (await isDecidedBy(deadline, actionId)));
    } catch (error) {
      if (error instanceof SaysoError) error.actionId ??= actionId;
      throw error;
    }
    if (!isStartedBy(state, executor)) throw stopped(state);
    return run(state);
  }

  async function start(request: object, executor: string): Promise<ActionState> {
    try {
      return await transport.call("POST", "actions/start", { body: { ...request, executor } });
    } catch (error) {
      // No other call has this executor. If the action started under it, then the reply that said
      // so was lost, and the one run is still this call's to make.
      if (error instanceof AlreadyRan && error.actionId && !error.receipt) {
        const state = await inspect(error.actionId);
        if (isStartedBy(state, executor)) return state;
      }
      throw error;
    }
  }

  function inspect(actionId: string, wait = 0, signal?: AbortSignal): Promise<ActionState> {
    return transport.call("GET", `actions/${segment(actionId)}`, { query: { wait }, wait, signal });
  }

  async function isDecidedBy(deadline: number, actionId: string): Promise<boolean> {
    for (let left = deadline - performance.now(); left > 0; left = deadline - performance.now()) {
      try {
        const state = await inspect(actionId, Math.min(Math.ceil(left) / 1000, LONGEST_POLL), signal);
        if (state.status !== "pending") return true;
      } catch (error) {
        // The action outlasts a restart of the server, so the wait does too.
        if (!(error instanceof Unreachable)) throw error;
      }
    }
    return false;
  }

  async function run(state: Started): Promise<R> {
    let result: R;
    try {
      result = await effect(state.action.input as I);
    } catch (error) {
      await sendReceipt(state, { status: "failed" }, async (report) => {
        report.error = describe(error);
      });
      if (!(error instanceof SaysoError)) throw error;
      // As it is, it would tell the caller that the function did not run.
      const message = `the function ran, and a call to sayso inside it failed: ${error.message}`;
      throw new AlreadyRan("already_executed", message, { actionId: state.action.actionId, cause: error });
    }
    await sendReceipt(state, { status: "succeeded" }, async (report) => {
      if (result !== undefined) report.resultDigest = await digest(result).catch(() => null);
      if (description.costs) report.costs = description.costs(result);
    });
    return result;
  }

  /** Never throws: that would hide the outcome, and invite a second run. */
  async function sendReceipt(state: Started, report: Report, fill: (report: Report) => Promise<void>) {
    const { actionId, leaseId } = state.lease;
    try {
      await fill(report);
      await transport.call("POST", `leases/${segment(leaseId)}/receipt`, { body: report });
    } catch (cause) {
      const unsent = { actionId, leaseId, report, cause };
      try {
        await host.onUnsentReceipt(unsent);
      } catch {
        warnUnsent(unsent);
      }
    }
  }

  return Object.assign(async (input: I) => carryOut(requestFor(input, ownTerms)), {
    resume,
    using: (more: Options) => guard(host, effect, description, { ...options, ...more }),
  });
}

function describe(error: unknown): string {
  // Cutting it may leave half of a character, which JSON cannot hold.
  return String(error)
    .slice(0, LONGEST_ERROR)
    .replace(/\p{Surrogate}/gu, "?");
}

function isStartedBy(state: ActionState, executor: string): state is Started {
  return state.status === "running" && state.started?.executor === executor;
}

function stopped({ status, action, decision, rejection, receipt }: ActionState): SaysoError {
  const { reason = status, message } = decision;
  const details = { actionId: action.actionId, receipt };
  switch (status) {
    case "pending":
      return new Pending(reason, message ?? "the action waits for approval", details);
    case "rejected":
      return new Denied(status, `the action was rejected: ${rejection?.reason}`, details);
    case "expired":
      return new Denied(status, "the action or its approval ran out; request it with a new key", details);
    case "denied":
      return new Denied(reason, message ?? `the action is not allowed: ${reason}`, details);
    default:
      return new AlreadyRan("already_executed", "the action has already been started", details);
  }
}
