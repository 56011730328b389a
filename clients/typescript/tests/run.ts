import { api } from "./api.js";
import { guard } from "./guard.js";
import { network } from "./network.js";
import { type Environment, World } from "./world.js";

/** Node, Bun and workerd have three test runners, and this loop is all that the cases need of one. */
export async function run(env: Environment): Promise<void> {
  const failed: string[] = [];
  const attempt = ([name, test]: [string, (world: World) => Promise<void>]) =>
    test(new World(env)).catch((error) => {
      failed.push(name);
      console.error(`FAILED: ${name}\n${error}\n${error?.stack}`.slice(0, 2000));
    });
  const [inTurn, together] = [Object.entries({ ...api, ...guard }), Object.entries(network)];
  for (const one of inTurn) await attempt(one);
  // These spend their time in the pauses between tries.
  await Promise.all(together.map(attempt));
  if (failed.length) throw new Error(`${failed.length} cases failed`);
  console.log(`${inTurn.length + together.length} cases passed`);
}

/** What `workerd test` calls. */
export default { test: (_: unknown, env: Environment) => run(env) };
