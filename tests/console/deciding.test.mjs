// What people do in the console.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { open, press, shows, signIn } from "./browser.mjs";
import { refund, requestAccess, Server, showTools } from "./server.mjs";

const server = await Server.start();
const [bot, release] = [await server.token("agent:support-bot"), await server.token("agent:release-agent")];
const [maria, admin] = [await signIn(server, "maria"), await signIn(server, "admin")];
const pageOf = (id) => `${server.url}/console/actions/${id}`;

test("requests arrive live, and one is approved, one rejected and one decided elsewhere", async () => {
  await shows(maria, "Nothing waits for you");
  const ids = [];
  for (const amount of [12000, 7000, 9000]) ids.push(await server.ask(bot, refund(amount)));
  const [first, second, third] = ids.map((id) => maria.locator(`#${id}`));
  await third.waitFor();
  await shows(
    first,
    "Support Bot",
    "customer:c_4821",
    "120.00 USD",
    '"amount": 12000',
    "Refund for order A-10492",
  );
  await shows(
    first,
    "need someone in finance",
    "1,000.00 USD left",
    "880.00 USD after this",
    "min left",
    " asked",
  );
  assert.doesNotMatch(await first.innerText(), /large-refunds/, "only admins are told policies' names");

  const before = await second.boundingBox();
  await server.sayso(`approvals approve ${ids[0]}`);
  await maria.locator(`#${ids[0]}.gone`).waitFor();
  assert.deepEqual(await second.boundingBox(), before, "no card moves under the pointer");

  await press(second, "Approve");
  await maria.getByText("You approved").waitFor();
  assert.equal((await server.state(ids[1])).approval.approvedBy, "maria");
  await third.getByLabel("Reason for rejecting").fill("Wrong customer");
  await maria.keyboard.press("Enter");
  await maria.getByText("You rejected").waitFor();
  assert.equal((await server.state(ids[2])).rejection.reason, "Wrong customer");

  await maria.goto(pageOf(ids[1]));
  const { leaseId } = await server.call(bot, `/api/v1/actions/${ids[1]}/lease`, {});
  await server.call(bot, `/api/v1/leases/${leaseId}/consume`, { executor: "billing" });
  await server.call(bot, `/api/v1/leases/${leaseId}/receipt`, { status: "succeeded" });
  await maria.locator(".timeline").getByText("Succeeded").waitFor();
  await shows(maria, "Requested", "Approved by maria", "Leased", "By billing");
});

test("a link from a notice leads through sign-in to the verdict, without JavaScript", async () => {
  const [id, page] = [await server.ask(bot, refund(8000)), await open({ javaScriptEnabled: false })];
  await page.goto(pageOf(id));
  await shows(page, "sayso console");
  await page.goto(await server.sayso("console --user maria"));
  await press(page, "Continue");
  await page.waitForURL(pageOf(id));
  await press(page, "Approve");
  await page.getByText("Approved by maria").waitFor();
  await press(page, "Sign out");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
});

test("a person's own access request is shown as theirs, and decided by someone else", async () => {
  const id = await requestAccess(server, await server.token("user:maria"), { type: "user", id: "maria" });
  await maria.goto(pageOf(id));
  assert.equal(await maria.getByRole("button", { name: "Approve" }).count(), 0);
  await admin.goto(pageOf(id));
  await shows(
    admin.locator(".card"),
    "maria",
    "for themselves",
    "any number of times",
    "Refund for order A-10492",
  );
  await press(admin, "Approve");
  await admin.getByText("Granted").waitFor();
});

test("money is in its currency's own units", async () => {
  for (const [currency, shown] of [
    ["JPY", "1,234,567 JPY"],
    ["KWD", "1,234.567 KWD"],
    ["ZZZ", "1,234,567 minor units"],
  ]) {
    const spend = { amountMinor: 1234567, currency };
    await admin.goto(pageOf(await server.ask(release, { ...refund(1), action: "buy", spend })));
    await shows(admin, shown);
  }
});

test("markup in every field that an agent writes stays text, and hidden characters show", async () => {
  const markup = (name) => `"'><i/data-planted>${name}</i>`;
  const fields = "action type id effect key value property context detail".split(" ");
  const id = await server.ask(release, {
    action: "deploy",
    resource: { type: "service", id: `prod${markup("id")}`, properties: { a: markup("property") } },
    effects: [markup("effect")],
    input: { [markup("key")]: markup("value"), to: "a\u202egpj.exe\u200b\u{e0041}" },
    context: { a: markup("context") },
    authorizationDetails: [{ type: markup("detail") }],
  });
  const named = await server.ask(release, {
    action: markup("action"),
    resource: { type: markup("type"), id: "1" },
    effects: [],
  });
  const summed = await server.ask(bot, refund(6000, { order: markup("summary") }));
  const { lease } = await server.call(bot, "/api/v1/actions/start", {
    ...refund(1),
    executor: markup("executor"),
  });
  await server.call(bot, `/api/v1/leases/${lease.leaseId}/receipt`, {
    status: "failed",
    error: markup("error"),
  });
  const asked = {
    task_id: markup("task"),
    reason: markup("reason"),
    on_behalf_of: "admin",
    meta: { a: markup("meta") },
  };
  await server.call(bot, "/orgs/acme/api/v1/agents/me/approvals", asked);
  const task = await server.call(bot, "/orgs/acme/api/v1/jit/task", { name: markup("name") });
  await server.call(bot, "/orgs/acme/api/v1/jit/request", {
    task_id: task.task_id,
    justification: markup("justification"),
    authorization_details: { type: "vault", actions: ["write"], identifier: markup("identifier") },
  });
  await requestAccess(
    server,
    bot,
    { type: "agent", id: "support-bot" },
    { client: { name: markup("client") } },
  );

  let seen = "";
  const typed = encodeURIComponent(markup("typed"));
  const paths = [
    "",
    "/activity",
    "/activity/log",
    "/agents/release-agent",
    `/explorer?subject=agent:a&action=${typed}&resource=a:b`,
  ];
  for (const path of [...paths, ...[id, named, summed, lease.actionId].map((one) => `/actions/${one}`)]) {
    assert.equal((await admin.goto(`${server.url}/console${path}`)).status(), 200, path);
    assert.equal(await admin.locator("[data-planted]").count(), 0, path);
    seen += await admin.locator("main").innerText();
  }
  const more = "summary executor error task reason meta name justification identifier client typed".split(
    " ",
  );
  for (const name of [...fields, ...more]) assert.ok(seen.includes(`<i/data-planted>${name}</i>`), name);
  assert.ok(seen.includes("a\\u202egpj.exe\\u200b\\udb40\\udc41") && !/[\u202e\u200b]/.test(seen));
});

test("a long input is shown whole, and cannot be approved where it is not", async () => {
  const note = `${"x ".repeat(100_000)}the end`;
  const id = await server.ask(bot, refund(6000, { note }));
  await maria.goto(`${server.url}/console`);
  assert.equal(await maria.locator(`#${id} button`).count(), 0);
  await maria.locator(`#${id}`).getByRole("link", { name: "Read it and decide" }).click();
  await maria.waitForURL(pageOf(id));
  await shows(maria, note, "Approve");
});

test("a changed tool arrives as a diff, and is accepted only as it was shown", async () => {
  await showTools(server, "files", { read: "Reads a file." });
  await admin.goto(`${server.url}/console`);
  await showTools(server, "files", { read: "Reads a <i>secret</i>\u200b file." });
  const card = admin.locator(".card:not(.gone)", { hasText: "Changed tool" });
  await shows(card.locator("del"), "Reads a file.");
  assert.equal((await card.locator("ins b").allInnerTexts()).join("").trim(), "<i>secret</i>\\u200b");
  await maria.goto(`${server.url}/console`);
  assert.equal(await maria.getByText("Changed tool").count(), 0);

  await admin.goto(`${server.url}/console/servers/files`);
  await showTools(server, "files", { read: "Reads one file." });
  await press(card, "Accept");
  await admin.getByRole("link", { name: "Go to the inbox" }).click();
  await shows(card.locator("ins"), "Reads one file.");
  await press(card, "Accept");
  await card.waitFor({ state: "detached" });
  const { data } = await server.call(server.adminToken, "/api/v1/mcp/tools");
  assert.deepEqual([data[0].pinned.definition.description, data[0].offered], ["Reads one file.", undefined]);

  await admin.goto(`${server.url}/console/servers`);
  await press(admin, "Check now");
  await admin.getByText("Failing").waitFor();
});

test("the explorer draws the path, and lists who and what is reached", async () => {
  await admin.goto(`${server.url}/console/explorer`);
  const question = {
    Subject: "agent:support-bot",
    Action: "refund",
    Resource: "customer:c1",
    "Input, as JSON": '{"amount": 9000}',
  };
  for (const [label, value] of Object.entries(question)) await admin.getByLabel(label).fill(value);
  await press(admin, "Ask");
  await admin.getByText("Ask a person").waitFor();
  const path = (await admin.locator(".timeline").innerText()).replace(/\s+/g, " ");
  assert.match(
    path,
    /agent:support-bot member group:support .*grantee permission:customer\.\* .*large-refunds \(sayso\.yaml:\d+\)/,
  );
  await admin.goto(`${server.url}/console/explorer/who?action=refund&resource=customer:c1`);
  await shows(admin, "support-bot", "release-agent", "maria");
  assert.doesNotMatch(await admin.locator("main").innerText(), /refund-worker|omar/);
  await admin.goto(`${server.url}/console/explorer/what?subject=agent:support-bot&action=read&type=report`);
  await shows(admin, "q3");
});

test("activity is filtered, charted and exported", async () => {
  await server.ask(release, { ...refund(1), action: "delete" });
  await admin.goto(`${server.url}/console/activity?agent=release-agent&status=denied`);
  assert.equal(await admin.locator("tbody tr").count(), 1);
  assert.equal(await admin.locator(".totals .denied dd").innerText(), "1");
  await admin.goto(`${server.url}/console/activity/log?event=action.rejected`);
  assert.equal(await admin.locator("tbody tr").count(), 1);
  const [download] = await Promise.all([
    admin.waitForEvent("download"),
    admin.getByText("Export CSV").click(),
  ]);
  assert.match(
    readFileSync(await download.path(), "utf8"),
    /^id,.*\r\n.*"action.rejected","user","maria".*\r\n$/,
  );
});

test("an agent is killed and restored, and so are all", async () => {
  const id = await server.ask(bot, refund(6000));
  await admin.goto(`${server.url}/console/agents`);
  await admin.getByRole("link", { name: "Support Bot" }).click();
  await admin.getByText("Kill", { exact: true }).click();
  await admin.getByLabel("Reason").fill("It loops");
  await press(admin, "Kill now");
  await admin.getByText("Killed by admin").waitFor();
  assert.equal((await server.state(id)).status, "expired");
  await assert.rejects(server.ask(bot, refund(1)), /invalid_token/);
  await press(admin, "Restore");
  await admin.getByRole("heading", { name: "Support Bot Active" }).waitFor();

  await admin.goto(`${server.url}/console/agents`);
  await admin.getByText("Kill all agents").click();
  await press(admin, "Kill now");
  await admin.getByText("Every agent was killed").waitFor();
  await assert.rejects(server.ask(release, refund(1)), /agent_disabled/);
  await press(admin, "Restore all");
  await admin.getByText("Kill all agents").waitFor();
  assert.equal((await server.state(await server.ask(release, refund(1)))).status, "ready");
});
