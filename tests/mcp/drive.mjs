// The official TypeScript client, driven by the tests. The argument says how to connect. Each line of the
// input names one of the client's methods, and each line of the output is what that gave.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const sdk = (name) =>
  createRequire(`${process.env.MCP_PACKAGES}/`)(`@modelcontextprotocol/sdk/client/${name}.js`);
const { url, headers, ...program } = JSON.parse(process.argv[2]);

const client = new (sdk("index").Client)({ name: "test", version: "1" });
await client.connect(
  url
    ? new (sdk("streamableHttp").StreamableHTTPClientTransport)(new URL(url), { requestInit: { headers } })
    : new (sdk("stdio").StdioClientTransport)(program),
);
for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  console.log(JSON.stringify(await client[method](params)));
}
await client.close();
