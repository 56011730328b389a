// What the cases share. Like the client it uses nothing of Node's, so that every runtime runs them all.

import { type ActionState, type Description, Sayso, type Settings, type UnsentReceipt } from "sayso";

export interface Environment {
  SAYSO_URL: string;
  SAYSO_TOKEN: string;
  LOSSY_URL: string;
}

export type Cases = Record<string, (world: World) => Promise<void>>;

export interface Refund {
  amount: number;
  note?: unknown;
}

export function same(actual: unknown, expected: unknown): void {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (got !== wanted) throw new Error(`expected ${wanted}, got ${got}`);
}

export async function thrown<E>(kind: new (...args: never[]) => E, call: Promise<unknown>): Promise<E> {
  const [outcome] = await Promise.allSettled([call]);
  if (outcome.status === "fulfilled") throw new Error(`expected ${kind.name}, got ${outcome.value}`);
  if (!(outcome.reason instanceof kind)) throw outcome.reason;
  return outcome.reason;
}

export async function until(holds: () => Promise<boolean>): Promise<void> {
  for (let tries = 0; !(await holds()); tries++) {
    if (tries > 1000) throw new Error("it never came to hold");
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
}

export const inAnHour = (): number => Date.now() + 3_600_000;

/** A customer of its own, and a record of the refunds that it was paid. */
export class World {
  readonly customer = crypto.randomUUID();
  readonly resource = `customer:${this.customer}`;
  readonly paid: Refund[] = [];
  readonly unsent: UnsentReceipt[] = [];

  constructor(readonly env: Environment) {}

  async admin<T>(path: string, body?: object): Promise<T> {
    const reply = await fetch(`${this.env.SAYSO_URL}/api/v1/${path}`, {
      headers: { Authorization: `Bearer ${this.env.SAYSO_TOKEN}`, "Content-Type": "application/json" },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    same(reply.ok, true);
    return reply.json();
  }

  /** With a plan, it goes through the lossy proxy. */
  async client(subject = "agent:bot", plan?: string, settings: Settings = {}): Promise<Sayso> {
    const { token } = await this.admin<{ token: string }>("tokens", { subject });
    const url = plan ? `${this.env.LOSSY_URL}/${this.customer}/${plan}` : this.env.SAYSO_URL;
    return new Sayso({ url, token, onUnsentReceipt: (unsent) => this.unsent.push(unsent), ...settings });
  }

  async refund(
    client?: Sayso | string,
    description: Partial<Description<Refund, unknown>> = {},
    then: () => unknown = () => "re_1",
  ) {
    const sayso = client instanceof Sayso ? client : await this.client("agent:bot", client);
    const pay = async (input: Refund) => {
      this.paid.push(input);
      return then();
    };
    return sayso.guard(pay, {
      action: "refund",
      resource: this.resource,
      effects: ["transfer"],
      spend: ({ amount }) => ({ amountMinor: amount, currency: "USD" }),
      ...description,
    });
  }

  async requests(): Promise<string[]> {
    return (await fetch(`${this.env.LOSSY_URL}/${this.customer}`)).json();
  }

  async actions(): Promise<ActionState[]> {
    const { data } = await this.admin<{ data: ActionState[] }>("actions");
    return data.filter((state) => state.action.resource.id === this.customer);
  }

  async statuses(): Promise<string[]> {
    return (await this.actions()).map((state) => state.status);
  }

  async approveWhenAsked(): Promise<void> {
    const maria = await this.client("user:maria");
    await until(async () => {
      const waiting = (await maria.approvals()).find(({ action }) => action.resource.id === this.customer);
      return !!waiting && !!(await maria.approve(waiting.id));
    });
  }
}
