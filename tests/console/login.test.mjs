// Company login, through npm's oidc-provider.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { open, press, shows } from "./browser.mjs";
import { listen, refund, require, Server } from "./server.mjs";

const { default: Provider } = await import(pathToFileURL(require.resolve("oidc-provider")));
const SECRET = "a secret with +/% and: spaces";
/** Whom the provider signs in next. */
let person;

const issuer = await listen(async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
  if (!person) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId: person.sub, clientId: "sayso" });
  grant.addOIDCScope("openid email profile");
  const result = { login: { accountId: person.sub }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
});
const server = await Server.start({
  flags: ["--oidc-issuer", issuer, "--oidc-client-id", "sayso"],
  env: { SAYSO_OIDC_CLIENT_SECRET: SECRET },
});
const provider = new Provider(issuer, {
  clients: [
    { client_id: "sayso", client_secret: SECRET, redirect_uris: [`${server.url}/console/sign-in/callback`] },
  ],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["groups"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  ttl: { AccessToken: 60, Grant: 60, IdToken: 60, Interaction: 60, Session: 60 },
  findAccount: (_, accountId) => ({ accountId, claims: () => person }),
});
const id = await server.ask(await server.token("agent:support-bot"), refund(9000));
const omar = { sub: "u-17", email: "Omar@example.com", email_verified: true };

async function logIn(who, path = "", options = {}) {
  person = who;
  const page = await open(options);
  await page.goto(`${server.url}/console${path}`);
  await page.getByRole("link", { name: "Continue with company login" }).click();
  return page;
}

test("a login returns to the link, and its groups make an approver until the claim goes", async () => {
  const page = await logIn({ ...omar, groups: ["finance"] }, `/actions/${id}`);
  await page.getByRole("button", { name: "Approve" }).waitFor();
  assert.equal(page.url(), `${server.url}/console/actions/${id}`);
  assert.doesNotMatch(await server.sayso("export"), /user:omar/, "a file would keep the group for good");

  await (await logIn(omar)).getByText("Nothing waits for you").waitFor();
  assert.equal((await page.reload()).status(), 404, "the earlier session loses the group too");
});

test("an unverified address, a stranger and a refusal sign nobody in", async () => {
  const refused = [
    [{ ...omar, email_verified: false }, "is verified"],
    [{ ...omar, email: "kim@example.com" }, "is not known"],
    [{ ...omar, _claim_names: { groups: "more" }, _claim_sources: { more: {} } }, "left out"],
    [undefined, "access_denied"],
  ];
  for (const [who, why] of refused) await shows((await logIn(who)).getByRole("alert"), why);
});

test("the provider's answer counts only in the browser that began the login", async () => {
  const [page, other] = [await logIn(omar, "", { javaScriptEnabled: false }), await open()];
  await page.waitForURL(/callback/);
  await other.goto(page.url());
  await shows(other.getByRole("alert"), "not begun in this browser");
  await press(page, "Continue");
  await page.getByRole("heading", { name: "Inbox" }).waitFor();
  assert.ok(!server.log.includes(SECRET));
});
