// Notices, at receivers of the test's own.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { eventually, listen, POLICY, refund, requestAccess, require, Server } from "./server.mjs";

const { Webhook } = require("standardwebhooks");
const SECRET = `whsec_${randomBytes(32).toString("base64")}`;
const LOOPBACK = ["--notice-network", "127.0.0.1"];
const DATABASE = process.env.SAYSO_TEST_DATABASE_URL;

/** Answers with each of `statuses` in turn, and then with 204. */
async function receiver(...statuses) {
  const got = [];
  const url = await listen(async (request, response) => {
    got.push({ path: request.url, headers: request.headers, body: await text(request) });
    response.writeHead(statuses.shift() ?? 204, { location: "/moved" }).end();
  });
  return { got, url: `${url}/hidden-path` };
}

function notifying(url, more = {}) {
  const policy = `${POLICY}notices: [{name: pager, webhook: "\${HOOK}", secret: "\${SECRET}"}]`;
  return Server.start({ policy, flags: LOOPBACK, env: { HOOK: url, SECRET }, ...more });
}

const logged = (server, event) => async () =>
  JSON.parse(await server.sayso(`audit --json --event ${event}`)).data.length;

test("a webhook is signed, carries no input, follows no redirect, and is tried again after a crash", async () => {
  const { got, url } = await receiver(307);
  const server = await notifying(url);
  const id = await server.ask(await server.token("agent:support-bot"), refund(9000, { card: "4242" }));
  await eventually("it fails", logged(server, "notice.failed"));
  await server.restart();
  await eventually("it is sent", logged(server, "notice.sent"));

  assert.deepEqual(
    got.map(({ path }) => path),
    ["/hidden-path", "/hidden-path"],
  );
  assert.equal(got[0].headers["webhook-id"], got[1].headers["webhook-id"]);
  const { type, data } = new Webhook(SECRET).verify(got[1].body, got[1].headers);
  assert.deepEqual(
    [type, data.url, data.summaries],
    ["approval.requested", `${server.url}/console/actions/${id}`, ["Refund for order A-10492"]],
  );
  assert.doesNotMatch(got[1].body, /"4242|c_4821/);
  const told = [server.log, await server.sayso("audit export"), await server.sayso("export")].join();
  assert.ok(!told.includes("hidden-path") && !told.includes(SECRET));
});

test("Slack hears of every kind of request, and an agent cannot mention a channel", async () => {
  const { got, url } = await receiver();
  const server = await Server.start({
    policy: `${POLICY}notices: [{name: chat, slack: "${url}"}]`,
    flags: LOOPBACK,
  });
  const [bot, order] = [
    await server.token("agent:support-bot"),
    "<!channel> @here <@U1> <https://a.invalid|ok>\u202e",
  ];
  const id = await server.ask(bot, refund(9000, { order }));
  await server.call(bot, "/orgs/acme/api/v1/agents/me/approvals", {
    task_id: "t",
    reason: order,
    on_behalf_of: "maria",
  });
  const { task_id } = await server.call(bot, "/orgs/acme/api/v1/jit/task", {});
  await server.call(bot, "/orgs/acme/api/v1/jit/request", {
    task_id,
    authorization_details: { type: "vault", actions: ["write"] },
  });
  await requestAccess(server, bot, { type: "agent", id: "support-bot" });
  await eventually("four arrive", () => got.length === 4);

  const { body } = got.find((one) => one.body.includes(id));
  assert.ok(
    body.includes("Support Bot asks: refund on customer, 90.00 USD") && body.includes("&lt;!channel&gt;"),
    body,
  );
  for (const one of got) assert.doesNotMatch(one.body, /<!|@|<https|\u202e/);
  assert.deepEqual(
    JSON.parse(body)
      .blocks.filter((block) => block.text.type !== "plain_text")
      .map((block) => block.text.text),
    [`<${server.url}/console/actions/${id}|Review in sayso>`],
  );
});

test("an internal address is not reached, by number or by name, unless the operator allows it", async () => {
  const { got, url } = await receiver();
  const urls = [url, url.replace("127.0.0.1", "localhost")].flatMap((one) => [
    one,
    one.replace("http:", "https:"),
  ]);
  const notices = JSON.stringify(urls.map((slack, at) => ({ name: `n${at}`, slack })));
  const server = await Server.start({ policy: `${POLICY}notices: ${notices}` });
  await server.ask(await server.token("agent:support-bot"), refund(9000));
  await eventually("all fail", async () => (await logged(server, "notice.failed")()) >= 4);
  const { data } = JSON.parse(await server.sayso("audit --json --event notice.failed"));
  for (const { context } of data) assert.match(context.failure, /--notice-network/);
  assert.deepEqual(got, []);
});

test("settings sent through the API cannot name the server's variables", async () => {
  const server = await notifying((await receiver()).url);
  for (const slack of [`\${HOOK}`, `https://a.invalid/\${SECRET}`]) {
    const body = JSON.stringify({ policy: { notices: [{ name: "mine", slack }] } });
    const response = await fetch(`${server.url}/api/v1/policy`, {
      method: "PUT",
      headers: { authorization: `Bearer ${server.adminToken}` },
      body,
    });
    assert.equal(response.status, 400);
    assert.match((await response.json()).message, /variable/);
  }
});

test("two nodes send each notice once, and share links and sessions", {
  skip: !DATABASE && "no database",
}, async () => {
  const { got, url } = await receiver();
  const store = ["--database-url", DATABASE, "--database-schema", `console_${process.pid}_${Date.now()}`];
  const [one, other] = [await notifying(url, { store }), await notifying(url, { store })];
  const bot = await one.token("agent:support-bot");
  const ids = await Promise.all(
    Array.from({ length: 20 }, (_, at) => [one, other][at % 2].ask(bot, refund(9000))),
  );
  await eventually("all are sent", async () => (await logged(one, "notice.sent")()) === 20);
  assert.deepEqual(got.map(({ body }) => JSON.parse(body).data.id).sort(), ids.sort());

  const use = (node) =>
    fetch(`${node.url}/console/sign-in`, {
      method: "POST",
      body: new URL(one.consoleLink).searchParams,
      redirect: "manual",
    });
  const session = /=([^;]+)/.exec((await use(other)).headers.getSetCookie()[0])[1];
  assert.equal((await use(one)).status, 401);
  const cookie = `sayso-session-${new URL(one.url).port}=${session}`;
  assert.equal((await fetch(`${one.url}/console`, { headers: { cookie } })).status, 200);
});

test("`sayso approvals watch` tells of each request once, across a restart", async () => {
  const server = await Server.start();
  const [bot, lines] = [await server.token("agent:support-bot"), []];
  createInterface(server.spawn(["approvals", "watch"], await server.token("user:maria")).stdout).on(
    "line",
    (line) => lines.push(line),
  );
  const links = () => lines.filter((line) => line.includes("/console/")).map((line) => line.trim());
  const first = await server.ask(bot, refund(9000, { order: "\u001b[2J", card: "secret" }));
  await eventually("the first is told", () => links().length === 1);
  await server.restart();
  const second = await server.ask(bot, refund(9000));
  await eventually("the second is told", () => links().length > 1);
  assert.deepEqual(
    links(),
    [first, second].map((id) => `${server.url}/console/actions/${id}`),
  );
  assert.match(
    lines.join("\n"),
    /support-bot asks: refund on customer, 90\.00 USD\n {2}Refund for order \\u001b\[2J/,
  );
  assert.doesNotMatch(lines.join(), /secret/);
});
