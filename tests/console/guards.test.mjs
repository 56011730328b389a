// Who gets in, and what a request must bring.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, POLICY, refund, Server } from "./server.mjs";

const server = await Server.start();
const bot = await server.token("agent:support-bot");
const PAGES = [
  "/activity",
  "/activity/log",
  "/activity/export",
  "/agents",
  "/agents/support-bot",
  "/explorer",
  "/explorer/who",
  "/explorer/what",
  "/policies",
  "/servers",
  "/servers/payments",
];

function send(path, headers = {}, form = undefined, to = server) {
  const body = form && new URLSearchParams(form);
  return fetch(`${to.url}/console${path}`, {
    method: form ? "POST" : "GET",
    headers,
    body,
    redirect: "manual",
  });
}
const status = async (...request) => (await send(...request)).status;
const secretOf = (link) => new URL(link).searchParams.get("link");

async function session(user, to = server) {
  const link = secretOf(await server.sayso(`console --user ${user}`));
  const cookie = (await send("/sign-in", {}, { link }, to)).headers.getSetCookie()[0].split(";")[0];
  const [, csrf] = /name="csrf" value="(\w+)"/.exec(await (await send("", { cookie }, undefined, to)).text());
  return { headers: { cookie }, csrf };
}

test("the first start's link survives a previewer, works once, and sets a guarded cookie", async () => {
  for (const method of ["GET", "HEAD", "GET"])
    assert.equal((await fetch(server.consoleLink, { method })).status, 200);
  const form = { link: secretOf(server.consoleLink) };
  assert.equal(await status("/sign-in", { "sec-fetch-site": "cross-site" }, form), 403);
  const admitted = await send("/sign-in", {}, form);
  assert.equal(admitted.headers.get("location"), "/console");
  assert.match(admitted.headers.getSetCookie()[0], /HttpOnly; SameSite=Lax; Path=\/console; Max-Age=43200/);
  assert.equal(await status("/sign-in", {}, form), 401);
  assert.ok(!server.log.includes(form.link));
});

test("behind an https proxy, the cookie is for that host alone and links keep the proxy's path", async () => {
  const proxied = await Server.start({ flags: ["--public-url", "https://sayso.invalid/guard"] });
  assert.ok(proxied.consoleLink.startsWith("https://sayso.invalid/guard/console/sign-in?"));
  const admitted = await send("/sign-in", {}, { link: secretOf(proxied.consoleLink) }, proxied);
  assert.match(admitted.headers.getSetCookie()[0], /^__Host-sayso-session=.*; Secure; Path=\/;/);
  assert.equal(admitted.headers.get("location"), "/guard/console");
  assert.match(await (await send("", {}, undefined, proxied)).text(), /<base href="\/guard\/console\/">/);
});

test("sign-in leads back only into the console", async () => {
  for (const wanted of ["//elsewhere.invalid", ".elsewhere.invalid", "/\\elsewhere.invalid", "/a\r\nx: y"]) {
    const cookie = `sayso-wanted-${new URL(server.url).port}=${Buffer.from(wanted).toString("base64url")}`;
    const admitted = await send("/sign-in", { cookie }, { link: secretOf(await server.sayso("console")) });
    assert.match(admitted.headers.get("location"), /^\/console(\/|$)/);
  }
});

test("no token opens the console, and no session the API", async () => {
  const { headers } = await session("admin");
  const [name, secret] = headers.cookie.split("=");
  for (const token of [bot, server.adminToken]) {
    assert.equal(await status("", { authorization: `Bearer ${token}`, cookie: `${name}=${token}` }), 401);
  }
  await assert.rejects(server.sayso("console", bot), /for people/);
  await assert.rejects(server.call(secret, "/api/v1/approvals"), /invalid_token/);
  assert.equal((await fetch(`${server.url}/api/v1/approvals`, { headers })).status, 401);
});

test("people see only what they may approve or administer, and a GET changes nothing", async () => {
  const [omar, maria, admin] = [await session("omar"), await session("maria"), await session("admin")];
  const id = await server.ask(bot, refund(9000));
  const [{ bindingDigest: digest }, log] = [await server.state(id), await server.sayso("audit --json")];
  for (const path of PAGES) {
    assert.deepEqual(
      [await status(path), await status(path, maria.headers), await status(path, admin.headers)],
      [401, 403, 200],
      path,
    );
  }
  assert.equal(await status(`/actions/${id}`, omar.headers), 404);
  assert.ok(!(await (await send(`?decided=${id}`, omar.headers)).text()).includes("c_4821"));
  assert.equal(await status(`/actions/${id}/approve`, omar.headers, { csrf: omar.csrf, digest }), 403);
  for (const path of [
    "/agents/support-bot/kill",
    "/agents/support-bot/restore",
    "/organization/kill",
    "/organization/restore",
  ]) {
    assert.equal(await status(path, maria.headers, { csrf: maria.csrf }), 403);
    assert.equal(await status(`${path}?csrf=${admin.csrf}`, admin.headers), 405);
  }
  assert.equal(await status(`/actions/${id}`, maria.headers), 200);
  assert.equal(await server.sayso("audit --json"), log);
});

test("a verdict needs the session's own form, from the console's own origin, for the digest shown", async () => {
  const [{ headers, csrf }, other] = [await session("maria"), await session("maria")];
  const id = await server.ask(bot, refund(9000));
  const form = { csrf, digest: (await server.state(id)).bindingDigest, reason: "No" };
  for (const path of [`/actions/${id}/approve`, `/actions/${id}/reject`]) {
    for (const csrf of ["", other.csrf]) assert.equal(await status(path, headers, { ...form, csrf }), 403);
    for (const from of [
      { origin: "http://127.0.0.1:1" },
      { origin: "null" },
      { "sec-fetch-site": "same-site" },
    ]) {
      assert.equal(await status(path, { ...headers, ...from }, form), 403);
    }
    assert.equal(await status(path, headers, { ...form, digest: "0".repeat(64) }), 409);
    assert.equal(await status(path, headers, { ...form, reason: "x".repeat(132_000) }), 413);
  }
  assert.equal((await server.state(id)).status, "pending");
  assert.equal(await status(`/actions/${id}/approve`, { ...headers, origin: server.url }, form), 303);
});

test("every answer forbids framing, foreign scripts and caching, and bad input gets a page", async () => {
  const { headers } = await session("admin");
  const asked = {
    "": 200,
    "/nowhere": 404,
    "/actions/%00": 404,
    "/agents/%ff": 400,
    "/activity?after=x": 400,
    "/activity?agent=%00": 400,
    "/activity/log?since=soon": 400,
    "/explorer?subject=a&action=b&resource=c&input={": 200,
  };
  for (const [path, expected] of Object.entries(asked)) {
    const response = await send(path, headers);
    assert.deepEqual([response.status, response.headers.get("cache-control")], [expected, "no-store"], path);
    assert.match(
      response.headers.get("content-security-policy"),
      /^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'$/,
    );
    assert.match(await response.text(), /<h1>/);
  }
});

test("a session outlasts a restart, and ends for good with its user's suspension", async () => {
  const [omar, maria] = [await session("omar"), await session("maria")];
  await server.restart();
  assert.equal(await status("", omar.headers), 200);
  writeFileSync(
    join(server.home, "sayso.yaml"),
    POLICY.replace("{id: omar,", "{id: omar, status: suspended,"),
  );
  await eventually("the session ends", async () => (await status("", omar.headers)) === 401);
  writeFileSync(join(server.home, "sayso.yaml"), POLICY);
  await server.sayso("apply sayso.yaml");
  assert.deepEqual([await status("", omar.headers), await status("", maria.headers)], [401, 200]);
});
