import { AlreadyRan, Pending, Unreachable } from "sayso";
import { type Cases, inAnHour, same, thrown, until } from "./world.js";

export const network: Cases = {
  async "racing calls with one key that lose replies pay once"(world) {
    const refund = await world.refund("lose,lose,lose,twice", { key: () => world.customer });
    const calls = await Promise.allSettled(Array.from({ length: 8 }, () => refund({ amount: 1 })));
    const outcomes = calls.map((call) => (call.status === "rejected" ? call.reason.name : call.value));
    same(outcomes.sort(), [...Array(7).fill("AlreadyRan"), "re_1"]);
    same([world.paid.length, await world.statuses()], [1, ["succeeded"]]);
  },

  async "with no word that it started, it never runs"(world) {
    const key = () => world.customer;
    await thrown(Unreachable, (await world.refund("lose", { key }))({ amount: 1 }));
    await thrown(AlreadyRan, (await world.refund(undefined, { key }))({ amount: 1 }));
    same([world.paid, await world.statuses()], [[], ["running"]]);
  },

  async "a server that is unreachable or silent means that it does not run"(world) {
    for (const plan of ["block", "stall"]) {
      const refund = await world.refund(await world.client("agent:bot", plan, { timeout: 0.05 }));
      await thrown(Unreachable, refund({ amount: 1 }));
    }
    same([world.paid, await world.statuses()], [[], []]);
  },

  async "a silent server ends a wait whose signal never fires"(world) {
    const refund = await world.refund(await world.client("agent:bot", "pass,stall", { timeout: 1 }));
    const { signal } = new AbortController();
    await thrown(Pending, refund.using({ wait: 0.1, signal })({ amount: 12000 }));
    same([world.paid, await world.statuses()], [[], ["pending"]]);
  },

  async "an outage during the wait leaves it resumable"(world) {
    const { actionId } = await thrown(
      Pending,
      (await world.refund("pass,block", { wait: 1 }))({ amount: 12000 }),
    );
    await world.approveWhenAsked();
    same(await (await world.refund()).resume(actionId), "re_1");
  },

  async "an outage after the verdict leaves it resumable"(world) {
    const paying = (await world.refund("pass,pass,block", { wait: 60 }))({ amount: 12000 });
    const [{ actionId }] = await Promise.all([thrown(Unreachable, paying), world.approveWhenAsked()]);
    same([world.paid.length, await (await world.refund()).resume(actionId ?? "")], [0, "re_1"]);
  },

  async "an unsent receipt hides no result, and can be sent later"(world) {
    const key = () => world.customer;
    same(await (await world.refund("pass,block", { key }))({ amount: 1 }), "re_1");
    await thrown(AlreadyRan, (await world.refund(undefined, { key }))({ amount: 1 }));
    for (const { leaseId, report } of world.unsent) await (await world.client()).receipt(leaseId, report);
    same([world.paid.length, await world.statuses()], [1, ["succeeded"]]);
  },

  async "an unsent receipt hides no failure"(world) {
    const refund = await world.refund("pass,block", {}, () => Promise.reject(new RangeError()));
    await thrown(RangeError, refund({ amount: 1 }));
    same(world.unsent[0]?.report.status, "failed");
  },

  async "broken callbacks hide no result"(world) {
    const broken = () => {
      throw new Error();
    };
    const client = await world.client("agent:bot", undefined, { onUnsentReceipt: async () => broken() });
    same(await (await world.refund(client, { costs: broken }))({ amount: 1 }), "re_1");
  },

  async "a grant is not issued again after a lost reply"(world) {
    const maria = await world.client("user:maria", "lose,pass");
    const bounds = {
      scopes: ["read"],
      effects: ["read"],
      resourceTypes: ["customer"],
      expiresAt: inAnHour(),
    };
    await thrown(Unreachable, maria.delegate({ subjectAgentId: "planner", ...bounds }));
    same(await world.requests(), ["POST /api/v1/delegations"]);
  },
};

for (const [at, step] of ["request", "wait", "start", "receipt"].entries()) {
  for (const fault of ["lose", "cut", "502", "twice", "block"]) {
    network[`the fault ${fault} at the ${step} still pays exactly once`] = async (world) => {
      const refund = await world.refund(`${"pass,".repeat(at)}${fault},pass`, { wait: 60 });
      const waits = async () => (await world.requests()).some((request) => request.includes("wait="));
      const [result] = await Promise.all([
        refund({ amount: 12000 }),
        until(waits).then(() => world.approveWhenAsked()),
      ]);
      same((await world.requests()).length > (fault === "twice" ? 3 : 4), true);
      same(
        [result, world.paid, await world.statuses(), world.unsent],
        ["re_1", [{ amount: 12000 }], ["succeeded"], []],
      );
    };
  }
}

for (const plan of ["lose,pass", "lose,lose,pass,lose,pass", "twice", "502,cut,pass"]) {
  network[`an allowed start through ${plan} makes one action`] = async (world) => {
    same(await (await world.refund(plan))({ amount: 1 }), "re_1");
    same([world.paid.length, await world.statuses()], [1, ["succeeded"]]);
  };
}
