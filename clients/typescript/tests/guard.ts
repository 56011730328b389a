import { AlreadyRan, Denied, digest, NotJson, type Options, Pending, SaysoError } from "sayso";
import { type Cases, same, thrown, until } from "./world.js";

const circle: unknown[] = [];
circle.push(circle);
const CHANGED = [
  Number.NaN,
  Number.POSITIVE_INFINITY,
  2 ** 53,
  -1e30,
  1n,
  undefined,
  new Array(1),
  new Date(0),
  new Map([[1, 2]]),
  new Set([1]),
  new Uint8Array(1),
  new (class Decimal {})(),
  { toJSON: () => "secret" },
  Symbol("secret"),
  "secret\ud800",
  { "\ud800": 1 },
  circle,
];

export const guard: Cases = {
  async "an allowed call runs and leaves a receipt"(world) {
    const refund = await world.refund(undefined, { costs: () => [{ amountMinor: 2100, currency: "USD" }] });
    same(await refund({ amount: 2000 }), "re_1");
    const [state] = await world.actions();
    same(
      [state?.action.input, state?.action.spend],
      [{ amount: 2000 }, { amountMinor: 2000, currency: "USD" }],
    );
    same([state?.receipt?.resultDigest, state?.receipt?.overrun], [await digest("re_1"), true]);
    same(world.paid, [{ amount: 2000 }]);
  },

  async "a function needs no input and no result"(world) {
    let runs = 0;
    const count = () => void runs++;
    const read = (await world.client()).guard(count, {
      action: "read",
      resource: world.resource,
      effects: [],
    });
    await read(undefined);
    same([runs, await world.statuses()], [1, ["succeeded"]]);
  },

  async "a denied call does not run"(world) {
    const refund = await world.refund(undefined, { resource: () => "customer:blocked" });
    const { code, message } = await thrown(Denied, refund({ amount: 1 }));
    same([code, message, world.paid], ["policy_denied", "This customer is blocked.", []]);
  },

  async "a pending call is resumed once, by another client"(world) {
    const refund = (await world.refund()).using({ context: { ticket: 7 }, expiresAt: 2 ** 45 });
    const { actionId } = await thrown(Pending, refund({ amount: 12000 }));
    same((await thrown(Pending, refund.resume(actionId))).actionId, actionId);
    await world.approveWhenAsked();
    same(world.paid, []);
    same(await (await world.refund()).resume(actionId), "re_1");
    same((await thrown(AlreadyRan, refund.resume(actionId))).receipt?.status, "succeeded");
    same(world.paid, [{ amount: 12000 }]);
  },

  async "a rejected or expired action does not run"(world) {
    const refund = await world.refund();
    const { actionId } = await thrown(Pending, refund({ amount: 12000 }));
    await (await world.client("user:maria")).reject(actionId, "Wrong customer");
    same((await thrown(Denied, refund.resume(actionId))).message, "the action was rejected: Wrong customer");
    same((await thrown(Denied, refund.using({ expiresAt: 1 })({ amount: 1 }))).code, "expired");
    same(world.paid, []);
  },

  async "a wait ends as pending, with its signal, or with the verdict"(world) {
    const refund = await world.refund("pass", { wait: Number.POSITIVE_INFINITY });
    const { actionId } = await thrown(Pending, refund.using({ wait: 0.05 })({ amount: 12000 }));
    const abort = new AbortController();
    const aborted = thrown(RangeError, refund.using({ signal: abort.signal }).resume(actionId));
    await until(async () => (await world.requests()).some((request) => request.endsWith("wait=25")));
    abort.abort(new RangeError());
    await aborted;
    await Promise.all([refund.resume(actionId), world.approveWhenAsked()]);
    same(world.paid, [{ amount: 12000 }]);
  },

  async "what was allowed as something else is not resumed"(world) {
    const [client, refund] = [await world.client(), await world.refund()];
    const spend = { amountMinor: 4000, currency: "USD" };
    const own = {
      action: "refund",
      resource: world.resource,
      effects: ["transfer"],
      spend,
      input: { amount: 4000 },
    };
    const resume = async (other: object) =>
      refund.resume((await client.request({ ...own, ...other })).action.actionId);
    for (const other of [
      { action: "read" },
      { resource: "customer:another" },
      { effects: ["read"] },
      { spend: { ...spend, amountMinor: 1 } },
      { action: "read", input: null },
    ]) {
      same((await thrown(SaysoError, resume(other))).code, "idempotency_conflict");
    }
    same([world.paid.length, await resume({})], [0, "re_1"]);
  },

  async "an empty or misspelt option is refused"(world) {
    const refund = await world.refund();
    for (const options of [{ key: "" }, { key: undefined }, { delegationId: undefined }, { kye: "1" }]) {
      await thrown(TypeError, refund.using(options as Options)({ amount: 1 }));
    }
    await thrown(TypeError, world.refund(undefined, { idempotencyKey: "1" } as object));
    await thrown(
      TypeError,
      (await world.refund(undefined, { key: ({ note }) => note as string }))({ amount: 1 }),
    );
    same(await world.actions(), []);
  },

  async "a generator is refused"(world) {
    const generator = async function* () {};
    const description = { action: "read", resource: world.resource, effects: [] };
    await thrown(
      TypeError,
      world.client().then((client) => client.guard(generator, description)),
    );
  },

  async "a failure is thrown and has a receipt"(world) {
    const error = new RangeError(`\ud800\0${"😀".repeat(3_000_000)}`);
    const refund = await world.refund(undefined, {}, () => Promise.reject(error));
    same((await thrown(RangeError, refund({ amount: 1 }))) === error, true);
    const [state] = await world.actions();
    same([state?.status, state?.receipt?.error?.slice(0, 12)], ["failed", "RangeError: "]);
  },

  async "a refusal inside the function does not read as not run"(world) {
    const client = await world.client();
    const refund = await world.refund(client, {}, () => client.kill("bot"));
    same((await thrown(AlreadyRan, refund({ amount: 1 }))).cause instanceof Denied, true);
  },

  async "a value that JSON would change is refused before anything is sent"(world) {
    const refund = await world.refund("pass");
    for (const value of CHANGED) {
      const { message } = await thrown(NotJson, refund({ amount: 1, note: { items: [value] } }));
      same([message.startsWith("`input.note.items[0]"), message.includes("secret")], [true, false]);
    }
    same([await world.requests(), world.paid], [[], []]);
  },

  async "what runs is what was shown, whatever becomes of the argument"(world) {
    const keys = JSON.parse('{"b": 1, "B": 1, "10": 1, "9": 1, "\uff5e": 1, "😀": 1, "__proto__": {"x": 1}}');
    const items = [2 ** 53 - 1, 0.1 + 0.2, 1e-7, 5e-324, -0, null, "e\u0301\0\u2028😀", keys];
    let reads = 0;
    const input = {
      get amount() {
        return 12000 + reads++;
      },
      note: { items, absent: undefined },
    };
    const expected = await digest({ amount: 12000, note: { items } });
    const paying = (await world.refund(undefined, { wait: 60 }))(input);
    items.push("later");
    await Promise.all([paying, world.approveWhenAsked()]);
    const [state] = await world.actions();
    same([state?.action.inputDigest, await digest(world.paid[0])], [expected, expected]);
    same([state?.action.spend?.amountMinor, Object.keys(world.paid[0]?.note ?? {})], [12000, ["items"]]);
  },

  async "a result that JSON would change is returned and has no digest"(world) {
    const date = new Date();
    same((await (await world.refund(undefined, {}, () => date))({ amount: 1 })) === date, true);
    const [state] = await world.actions();
    same([state?.status, state?.receipt?.resultDigest], ["succeeded", undefined]);
  },
};
