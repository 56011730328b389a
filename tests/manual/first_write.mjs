// The rest of docs/guard-mcp-tools.md, with the official SDK as the client: it runs the entry that
// `sayso init` printed, and a write waits, is approved and runs once.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const sayso = (...args) => execFileSync("sayso", args, { encoding: "utf8" }).trim();
const entry = JSON.parse(sayso("init", "--from", ".mcp.json", "--out", "again.yaml")).mcpServers.files;
const env = { ...entry.env, SAYSO_TOKEN: sayso("token", "create", "agent:assistant") };
const client = new Client({ name: "reader", version: "1" });
await client.connect(new StdioClientTransport({ ...entry, env }));
try {
  const call = (name, path, more) => client.callTool({ name, arguments: { path: resolve(path), ...more } });
  const write = (path) => call("write_file", path, { content: "hello" });
  assert.match((await call("list_directory", ".")).content[0].text, /README/);
  assert.equal((await write("docs/../sayso.yaml"))._meta["sayso/refusal"].status, "denied");

  const { actionId } = (await write("note.txt"))._meta["sayso/refusal"];
  assert.match(sayso("approvals"), /hello/);
  sayso("approvals", "approve", actionId);
  assert.ok(!existsSync("note.txt"));
  assert.ok(!(await write("note.txt")).isError);
  assert.equal(readFileSync("note.txt", "utf8"), "hello");
  assert.equal((await write("note.txt"))._meta["sayso/refusal"].status, "pending");
} finally {
  await client.close();
}
