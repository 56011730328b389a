import { AlreadyRan, Denied, digest, Pending, Sayso, SaysoError } from "sayso";
import { type Cases, inAnHour, same, thrown } from "./world.js";

const usd = (amountMinor: number) => ({ amountMinor, currency: "USD" });

export const api: Cases = {
  async evaluate(world) {
    const bot = await world.client();
    same(await bot.isAllowed("agent:bot", "refund", "customer:c1", { input: { amount: 1 } }), true);
    same(await bot.isAllowed("agent:bot", "read", "customer:blocked"), false);
    same(await bot.evaluate("agent:bot", "refund", "customer:c1", { input: { amount: 5001 } }), {
      allowed: false,
      reason: "approval_required",
      message: "Finance must approve.",
    });
    const stranger = await world.client("agent:bot", undefined, { token: "wrong" });
    same(
      (await thrown(SaysoError, stranger.evaluate("agent:bot", "read", "invoice:i1"))).code,
      "invalid_token",
    );
  },

  async "searches follow pages"(world) {
    const ids = Array.from({ length: 10_001 }, (_, number) => String(number).padStart(5, "0"));
    await world.admin("tuples", { write: ids.map((id) => `page:${id}#view@agent:worker`) });
    const admin = await world.client("user:admin", undefined, { timeout: 60 });
    same(await admin.searchResources("agent:worker", "view", "page"), ids);
    same(await admin.searchSubjects("agent", "read", "invoice:i1"), ["bot"]);
    same(await admin.searchActions("agent:bot", "invoice:i2"), ["read"]);
  },

  async "simulate stores nothing"(world) {
    const bot = await world.client();
    const runs = async (amount: number) =>
      (await bot.simulate({ action: "refund", resource: world.resource, effects: [], input: { amount } }))
        .wouldExecute;
    same([await runs(1), await runs(5001), await world.actions()], [true, false, []]);
  },

  async "a quorum, and the steps one by one"(world) {
    const bot = await world.client();
    const asked = await bot.request({
      action: "close",
      resource: world.resource,
      effects: [],
      input: "moved",
    });
    const [{ actionId }, { bindingDigest }] = [asked.action, asked];
    same(await (await world.client("user:maria")).approve(actionId, { bindingDigest }), undefined);
    same((await (await world.client("user:omar")).approve(actionId))?.approvedBy, "omar");
    same((await bot.inspect(actionId, { wait: 5 })).status, "ready");
    const { leaseId } = await bot.lease(actionId);
    same((await bot.consume(leaseId, "billing")).input, "moved");
    await thrown(AlreadyRan, bot.consume(leaseId, "billing"));
    same((await bot.receipt(leaseId, { status: "succeeded" })).executor, "billing");
  },

  async "the inbox follows pages"(world) {
    const [bot, omar] = [await world.client(), await world.client("user:omar")];
    const close = { action: "close", resource: world.resource, effects: [] };
    await Promise.all(Array.from({ length: 101 }, () => bot.request(close)));
    const waiting = (await omar.approvals()).filter(({ action }) => action.resource.id === world.customer);
    same(waiting.length, 101);
    await Promise.all(waiting.map(({ id }) => omar.reject(id, "No")));
  },

  async "a guard under a grant"(world) {
    const [maria, planner] = [await world.client("user:maria"), await world.client("agent:planner")];
    const bounds = {
      scopes: ["refund"],
      effects: ["transfer"],
      resourceTypes: ["customer"],
      expiresAt: inAnHour(),
    };
    const root = await maria.delegate({ ...bounds, subjectAgentId: "planner", spendLimit: usd(20000) });
    await thrown(TypeError, maria.delegate({ ...bounds, subjectAgentId: "planner", resourceIds: undefined }));
    const narrower = { ...bounds, parentDelegationId: root.delegationId, spendLimit: usd(15000) };
    const { delegationId } = await planner.delegate({ ...narrower, subjectAgentId: "worker" });
    const unbound = await world.refund(await world.client("agent:worker"));
    const refund = unbound.using({ delegationId });
    const { actionId } = await thrown(Pending, refund({ amount: 12000 }));
    await (await world.client("user:omar")).approve(actionId);
    await unbound.resume(actionId);
    same((await thrown(Denied, refund({ amount: 4000 }))).headroom?.remaining, 3000);
    same(
      (await maria.delegations("worker")).find((one) => one.delegationId === delegationId)?.spent,
      usd(12000),
    );
    same((await maria.revoke(root.delegationId)).revoked, 2);
    same([(await thrown(Denied, refund({ amount: 1 }))).code, world.paid.length], ["delegation_inactive", 1]);
  },

  async "a handoff is accepted once"(world) {
    const [planner, worker] = [await world.client("agent:planner"), await world.client("agent:worker")];
    const shared = { scopes: ["send"], expiresAt: inAnHour() };
    const grant = { ...shared, subjectAgentId: "planner", effects: ["send"], resourceTypes: ["mail"] };
    const { delegationId } = await (await world.client("user:maria")).delegate(grant);
    const task = { subjectAgentId: "worker", audience: "mail", action: "send", input: { to: "ann" } };
    const envelope = await planner.signHandoff({ ...shared, ...task, delegationId });
    same((await worker.verifyHandoff(envelope, "mail")).inputDigest, await digest(task.input));
    same((await thrown(SaysoError, worker.verifyHandoff(envelope, "mail"))).code, "handoff_replayed");
  },

  async "kill and restore"(world) {
    const admin = await world.client("user:admin");
    const refund = await world.refund(await world.client("agent:rogue"));
    same((await admin.kill("rogue", "In a loop")).killSwitch.reason, "In a loop");
    await thrown(SaysoError, refund({ amount: 1 }));
    same([await admin.restore("rogue"), await admin.restore("rogue"), world.paid], [true, false, []]);
  },

  async "no id leads to another route"(world) {
    const admin = await world.client("user:admin");
    for (const id of ["", ".", "..", undefined]) await thrown(TypeError, admin.kill(id as string));
    for (const id of ["x/..", "kill?", "kill#", "%2e"]) await thrown(SaysoError, admin.kill(id));
    same(await admin.isAllowed("agent:bot", "read", "invoice:i1"), true);
  },

  async "bad settings are named and not quoted"({ env }) {
    const urls = ["127.0.0.1:7296", "", "http://me:secret@127.0.0.1", "http://127.0.0.1/?secret"];
    urls.push("http://secret.invalid");
    const tokens = [undefined, "", "secret\nsecret"];
    for (const bad of [...urls.map((url) => ({ url })), ...tokens.map((token) => ({ token }))]) {
      const make = async () => new Sayso({ url: env.SAYSO_URL, token: "token", ...bad });
      same((await thrown(TypeError, make())).message.includes("secret"), false);
    }
  },
};
