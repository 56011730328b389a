import { type Description, type Guarded, guard, type Host, type UnsentReceipt, warnUnsent } from "./guard.js";
import { digest } from "./json.js";
import type * as records from "./records.js";
import { type ActionRequest, actionBody, checkOptions, entity } from "./requests.js";
import { type Connection, segment, Transport } from "./transport.js";

export interface Settings extends Connection {
  /** Called when a function has run and its receipt could not be sent. By default it logs a warning. */
  onUnsentReceipt?: (unsent: UnsentReceipt) => unknown;
}

/** What policies read besides the subject, action and resource. */
interface Facts {
  input?: unknown;
  context?: Record<string, unknown>;
}

interface Answer {
  decision: boolean;
  context?: { reason?: string; reason_user?: { en?: string } };
}

function question(subject: object, action: string | undefined, resource: object, facts: Facts): object {
  const context = { ...facts.context, ...(facts.input !== undefined && { input: facts.input }) };
  return { subject, action: action === undefined ? action : { name: action }, resource, context };
}

/** One credential's way to one server. Subjects and resources are written `type:id`. */
export class Sayso {
  readonly #host: Host;

  constructor(settings: Settings = {}) {
    this.#host = {
      transport: new Transport(settings),
      onUnsentReceipt: settings.onUnsentReceipt ?? warnUnsent,
    };
  }

  /** Makes each call of a function an action, whose input is the call's one argument. */
  guard<I, R>(
    effect: (input: I) => R | PromiseLike<R>,
    description: Description<NoInfer<I>, NoInfer<R>>,
  ): Guarded<I, R> {
    return guard<I, R>(this.#host, effect, description);
  }

  /** Whether the subject may take the action now. One that needs approval is not allowed. */
  async isAllowed(subject: string, action: string, resource: string, facts: Facts = {}): Promise<boolean> {
    return (await this.evaluate(subject, action, resource, facts)).allowed;
  }

  /** As `isAllowed`, with the reason for a no. */
  async evaluate(
    subject: string,
    action: string,
    resource: string,
    facts: Facts = {},
  ): Promise<records.Evaluation> {
    const asked = question(entity(subject), action, entity(resource), facts);
    const { decision, context } = await this.#post<Answer>("authz/v1/evaluation", asked);
    return { allowed: decision === true, reason: context?.reason, message: context?.reason_user?.en };
  }

  /** The ids of the resources on which the subject may take the action. */
  async searchResources(subject: string, action: string, type: string, facts: Facts = {}): Promise<string[]> {
    return this.#search("resource", question(entity(subject), action, { type }, facts));
  }

  /** The ids of the users or agents that may take the action. */
  async searchSubjects(type: string, action: string, resource: string, facts: Facts = {}): Promise<string[]> {
    return this.#search("subject", question({ type }, action, entity(resource), facts));
  }

  /** The actions that the subject may take on the resource. */
  async searchActions(subject: string, resource: string, facts: Facts = {}): Promise<string[]> {
    return this.#search("action", question(entity(subject), undefined, entity(resource), facts));
  }

  /** Makes every check of an action, limits included, and stores nothing. */
  async simulate(request: ActionRequest): Promise<records.Simulation> {
    return this.#post("actions/simulate", actionBody(request));
  }

  /** Stores and decides an action, and runs nothing. */
  async request(request: ActionRequest): Promise<records.ActionState> {
    return this.#post("actions", actionBody(request));
  }

  /** Where an action stands, once it is no longer pending or `wait` seconds have passed. */
  async inspect(actionId: string, { wait = 0 }: { wait?: number } = {}): Promise<records.ActionState> {
    return this.#host.transport.call("GET", `actions/${segment(actionId)}`, { query: { wait }, wait });
  }

  /** The right to consume an action. For executors that are not its agent; an agent has guards. */
  async lease(actionId: string): Promise<records.Lease> {
    return this.#postOnce(`actions/${segment(actionId)}/lease`, {});
  }

  /** Spends a lease. The effect may run only if this resolves, and only as the action that it gives. */
  async consume(leaseId: string, executor: string): Promise<records.Action> {
    const path = `leases/${segment(leaseId)}/consume`;
    return (await this.#postOnce<{ action: records.Action }>(path, { executor })).action;
  }

  /** Records how an effect ended. */
  async receipt(leaseId: string, report: records.Report): Promise<records.Receipt> {
    return this.#post(`leases/${segment(leaseId)}/receipt`, report);
  }

  /** All that waits for the caller's vote. */
  async approvals(): Promise<records.Waiting[]> {
    const pages: { data: records.Waiting[]; next?: string }[] = [];
    do {
      pages.push(
        await this.#host.transport.call("GET", "approvals", { query: { after: pages.at(-1)?.next } }),
      );
    } while (pages.at(-1)?.next);
    return pages.flatMap((page) => page.data);
  }

  /** Votes yes. Gives undefined while more votes are needed. */
  async approve(
    actionId: string,
    terms: { approvedUntil?: number; bindingDigest?: string } = {},
  ): Promise<records.Approval | undefined> {
    const path = `actions/${segment(actionId)}/approve`;
    const reply = await this.#post<records.Approval | records.ActionState>(path, terms);
    return "approvalId" in reply ? reply : undefined;
  }

  /** Says no, for good. */
  async reject(actionId: string, reason: string): Promise<records.Rejection> {
    return this.#postOnce(`actions/${segment(actionId)}/reject`, { reason });
  }

  /** Grants an agent some of the caller's authority, or some of the grant `parentDelegationId`. */
  async delegate(grant: records.GrantRequest): Promise<records.Grant> {
    // A bound that is undefined by mistake would widen the grant.
    checkOptions(grant, Object.keys(grant));
    return this.#postOnce("delegations", grant);
  }

  /** The grants that the caller may see, dead ones too. */
  async delegations(agentId?: string): Promise<records.Grant[]> {
    const query = { agent: agentId };
    return (await this.#host.transport.call<{ data: records.Grant[] }>("GET", "delegations", { query })).data;
  }

  /** Revokes a grant and all below it. */
  async revoke(delegationId: string): Promise<records.Revoked> {
    return this.#host.transport.call("DELETE", `delegations/${segment(delegationId)}`);
  }

  /** Passes a task to another agent. Only the input's digest is sent. */
  async signHandoff({ input, ...claims }: records.HandoffRequest): Promise<records.Envelope> {
    return this.#post("handoffs", { ...claims, inputDigest: await digest(input ?? null) });
  }

  /** Accepts a handoff, once. Compare the claims' `inputDigest` with `await digest(input)`. */
  async verifyHandoff(envelope: records.Envelope, audience: string): Promise<records.Claims> {
    return this.#postOnce("handoffs/verify", { envelope, audience });
  }

  /** Stops an agent, and revokes what it holds. For admins. */
  async kill(agentId: string, reason?: string): Promise<records.Killed> {
    return this.#post(`agents/${segment(agentId)}/kill`, { reason });
  }

  /** Clears an agent's kill switch, and says whether it was set. For admins. */
  async restore(agentId: string, reason?: string): Promise<boolean> {
    // A second try could lift a kill that came after the first.
    const path = `agents/${segment(agentId)}/restore`;
    return (await this.#postOnce<{ restored: boolean }>(path, { reason })).restored;
  }

  async #search(sought: string, asked: object): Promise<string[]> {
    const pages: { page: { next_token: string }; results: ({ id: string } | { name: string })[] }[] = [];
    do {
      const page = { token: pages.at(-1)?.page.next_token };
      pages.push(await this.#post(`authz/v1/search/${sought}`, { ...asked, page }));
    } while (pages.at(-1)?.page.next_token);
    return pages.flatMap(({ results }) => results.map((found) => ("id" in found ? found.id : found.name)));
  }

  #post<T>(path: string, body: object): Promise<T> {
    return this.#host.transport.call("POST", path, { body });
  }

  #postOnce<T>(path: string, body: object): Promise<T> {
    return this.#host.transport.call("POST", path, { body, repeatable: false });
  }
}
