// Chromium, able to reach loopback alone.

import assert from "node:assert/strict";
import { atEnd, require } from "./server.mjs";

const browser = await require("playwright-core").chromium.launch({
  executablePath: process.env.SAYSO_TEST_CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const faults = [];
atEnd(async () => {
  await browser.close();
  if (faults.length > 0) process.exitCode = 1;
});

/** A tab of a new profile. A script's error, or a breach of the content policy, fails the file. */
export async function open(options = {}) {
  const page = await (await browser.newContext({ locale: "en-US", ...options })).newPage();
  const fault = (text) => {
    faults.push(text);
    console.error(`${page.url()}: ${text}`);
  };
  page.on("pageerror", fault);
  page.on("console", (line) => line.text().includes("Content Security Policy") && fault(line.text()));
  return page;
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

export async function signIn(server, user, options) {
  const page = await open(options);
  await page.goto(await server.sayso(`console --user ${user}`));
  await press(page, "Continue");
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  return page;
}

export async function shows(scope, ...texts) {
  const all = await (scope.goto ? scope.locator("main") : scope).innerText();
  for (const text of texts) assert.ok(all.includes(text), `no \`${text}\` in:\n${all}`);
}
