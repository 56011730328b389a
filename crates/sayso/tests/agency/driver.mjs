// Does one thing with @absolutejs/agency, as the JSON in its last argument says, and prints the result.
import crypto from "node:crypto";
import * as agency from "@absolutejs/agency";

const { task, algorithm, jwk, claims, envelope, audience, now } = JSON.parse(process.argv.at(-1));
const hash = algorithm === "ES256" ? "sha256" : null;
const secret = () => Buffer.from(jwk.k, "base64url");
const asymmetric = () => ({ key: jwk, format: "jwk", dsaEncoding: "ieee-p1363" });

const tasks = {
  generate() {
    const key = {
      HS256: () => crypto.createSecretKey(crypto.randomBytes(32)),
      EdDSA: () => crypto.generateKeyPairSync("ed25519").privateKey,
      ES256: () => crypto.generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey,
    }[algorithm]();
    return { ...key.export({ format: "jwk" }), kid: algorithm };
  },

  sign() {
    if (algorithm === "HS256") return agency.signAgentHandoff({ claims, key: secret(), keyId: jwk.kid });
    const sign = async (payload) => crypto.sign(hash, payload, asymmetric());
    return agency.signAgentHandoffWith({ claims, signer: { algorithm, keyId: jwk.kid, sign } });
  },

  verify() {
    const replayStore = agency.createMemoryHandoffReplayStore(() => now);
    const common = { expectedAudience: audience, handoff: envelope, now: () => now, replayStore };
    if (algorithm === "HS256") return agency.verifyAgentHandoff({ ...common, key: secret() });
    const verify = async ({ payload, signature }) => crypto.verify(hash, payload, asymmetric(), signature);
    return agency.verifyAgentHandoffWith({ ...common, verifier: { verify } });
  },
};

try {
  console.log(JSON.stringify(await tasks[task]()));
} catch (error) {
  console.log(JSON.stringify({ error: error.message }));
}
