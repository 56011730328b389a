// The real binary in a folder of its own, and short names for what the tests ask of it.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";

export const require = createRequire(join(process.env.SAYSO_TEST_PACKAGES, "package.json"));
export const POLICY = readFileSync(new URL("sayso.yaml", import.meta.url), "utf8");

const endings = [];
after(async () => {
  for (const end of endings.reverse()) await end();
});
export const atEnd = (end) => endings.push(end);

export async function eventually(what, holds) {
  for (const deadline = Date.now() + 30_000; !(await holds()); await pause(50)) {
    assert.ok(Date.now() < deadline, `gave up waiting until ${what}`);
  }
}

/** An HTTP server of the test's own, on loopback. Gives its URL. */
export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  atEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export class Server {
  log = "";

  static async start({ policy = POLICY, flags = [], env = {}, store = ["--data", "data"] } = {}) {
    const server = Object.assign(new Server(), { flags: [...store, ...flags], env });
    server.home = mkdtempSync(join(tmpdir(), "sayso-console-"));
    atEnd(() => rmSync(server.home, { recursive: true }));
    writeFileSync(join(server.home, "sayso.yaml"), policy);
    return Object.assign(server, await server.#serve("127.0.0.1:0"));
  }

  async #serve(address) {
    this.process = this.spawn([
      "serve",
      "--json",
      "--policy",
      "sayso.yaml",
      "--listen",
      address,
      ...this.flags,
    ]);
    this.process.stderr.on("data", (text) => {
      this.log += text;
    });
    for await (const line of createInterface(this.process.stdout)) {
      assert.ok(JSON.parse(line).url, line);
      return JSON.parse(line);
    }
    assert.fail(this.log);
  }

  /** `kill -9`, and a new start on the same port. */
  async restart() {
    this.process.kill("SIGKILL");
    await once(this.process, "exit");
    await this.#serve(new URL(this.url).host);
  }

  #options(token) {
    const own = this.url && { SAYSO_URL: this.url, SAYSO_TOKEN: token ?? this.adminToken };
    return { cwd: this.home, env: { HOME: this.home, ...this.env, ...own } };
  }

  spawn(words, token) {
    const child = spawn(process.env.SAYSO_BIN, words, this.#options(token));
    const ended = once(child, "exit");
    atEnd(() => child.kill("SIGKILL") && ended);
    return child;
  }

  /** Runs `sayso` against it, by default as its admin, and gives what that prints. */
  async sayso(line, token) {
    return (
      await promisify(execFile)(process.env.SAYSO_BIN, line.split(" "), this.#options(token))
    ).stdout.trim();
  }

  async call(token, path, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }

  async token(subject) {
    return (await this.call(this.adminToken, "/api/v1/tokens", { subject })).token;
  }

  /** Requests an action, and gives its id. */
  async ask(token, request) {
    return (await this.call(token, "/api/v1/actions", request)).action.actionId;
  }

  state(id) {
    return this.call(this.adminToken, `/api/v1/actions/${id}`);
  }
}

export const refund = (amount, input = {}) => ({
  action: "refund",
  resource: { type: "customer", id: "c_4821" },
  effects: ["transfer"],
  input: { amount, order: "A-10492", ...input },
  spend: { amountMinor: amount, currency: "USD" },
});

/** Tells sayso of a server's tools, as a gateway does. */
export function showTools(server, name, descriptions) {
  const inputSchema = { type: "object", properties: { path: { type: "string" } } };
  const tools = Object.entries(descriptions).map(([name, description]) => ({
    name,
    description,
    inputSchema,
  }));
  return server.call(server.adminToken, `/api/v1/mcp/servers/${name}/tools`, { tools });
}

/** Has a large refund evaluated, and submits the denial as an AuthZEN access request. Gives its id. */
export async function requestAccess(server, token, subject, more = {}) {
  const { resource, input } = refund(9000);
  const asked = { subject, action: { name: "refund" }, resource, context: { input } };
  const { context } = await server.call(token, "/access/v1/evaluation", asked);
  return (
    await server.call(token, "/access/v1/requests", { ...asked, denial: context.access_request, ...more })
  ).task.id;
}
