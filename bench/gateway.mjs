// The calls of gateway.py, by the official TypeScript client: node gateway.mjs PACKAGES PLAN
// It prints each way's times in milliseconds.

import { deepStrictEqual } from "node:assert";
import { createRequire } from "node:module";

const [packages, plan] = process.argv.slice(2);
const { ways, params, result, calls, warmUps, rounds } = JSON.parse(plan);
const load = (name) => createRequire(`${packages}/`)(`@modelcontextprotocol/sdk/client/${name}.js`);

function transport([first, ...rest]) {
  if (typeof first === "string") {
    return new (load("stdio").StdioClientTransport)({ command: first, args: rest, env: process.env });
  }
  const url = new URL(`http://127.0.0.1:${first}${rest[0]}`);
  const headers = { Authorization: `Bearer ${process.env.SAYSO_TOKEN}` };
  return new (load("streamableHttp").StreamableHTTPClientTransport)(url, { requestInit: { headers } });
}

const [clients, times] = [{}, {}];
for (const [name, way] of Object.entries(ways)) {
  clients[name] = new (load("index").Client)({ name: "bench", version: "1" });
  await clients[name].connect(transport(way));
  times[name] = [];
}
for (let turn = -warmUps; turn < rounds; turn++) {
  for (const [name, client] of Object.entries(clients)) {
    for (let made = 0; made < calls; made++) {
      const start = performance.now();
      const answer = await client.callTool(params);
      if (turn >= 0) times[name].push(performance.now() - start);
      deepStrictEqual(answer, result);
    }
  }
}
await Promise.all(Object.values(clients).map((client) => client.close()));
console.log(JSON.stringify(times));
