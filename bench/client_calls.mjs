// The calls of clients.py in TypeScript: node client_calls.mjs CLIENT. The bare ones use `fetch` and `JSON`.

import { deepStrictEqual } from "node:assert";

const sayso = new (await import(process.argv[2])).Sayso();
const resource = { type: "invoice", id: "1" };
const headers = { Authorization: `Bearer ${process.env.SAYSO_TOKEN}`, "Content-Type": "application/json" };

async function post(path, body) {
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  return (await fetch(`${process.env.SAYSO_URL}/api/v1/${path}`, request)).json();
}

async function bareEvaluate() {
  const asked = { subject: { type: "agent", id: "a" }, action: { name: "send" }, resource };
  return (await post("authz/v1/evaluation", asked)).decision;
}

async function bareGuard(input) {
  const request = { action: "send", resource, effects: ["send"], input, idempotencyKey: crypto.randomUUID() };
  const { action, lease } = await post("actions/start", { ...request, executor: "bare" });
  const receipt = await post(`leases/${lease.leaseId}/receipt`, {
    status: "succeeded",
    result: action.input,
  });
  return receipt.status === "succeeded" && action.input;
}

// They take turns, and the first half of the samples warms up.
async function compare(work, calls, expected, samples) {
  const times = calls.map(() => []);
  for (const call of calls) deepStrictEqual(await call(), expected);
  for (let turn = -samples; turn < samples; turn++) {
    for (const [at, call] of calls.entries()) {
      const start = performance.now();
      await call();
      if (turn >= 0) times[at].push(performance.now() - start);
    }
  }
  const [bareMs, ms] = times.map((all) => Number(all.sort((a, b) => a - b)[samples >> 1].toFixed(3)));
  console.log(JSON.stringify({ client: "TypeScript", work, ms, bareMs }));
}

await compare("evaluate", [bareEvaluate, () => sayso.isAllowed("agent:a", "send", "invoice:1")], true, 1000);
const guarded = sayso.guard((input) => input, { action: "send", resource: "invoice:1", effects: ["send"] });
for (const [length, samples] of Object.entries({ 1: 300, 1000: 20 })) {
  const row = (_, at) => ({ id: at, name: `Customer ${at}`, balance: at + 0.25, tags: ["a"] });
  const input = { rows: Array.from({ length }, row) };
  await compare(`guard, ${length} rows`, [() => bareGuard(input), () => guarded(input)], input, samples);
}
