// An agent of the Vercel AI SDK that cannot stay up to wait, as in a serverless function.
//
//   node agent.ts chat               the tool tells the model that the refund is pending
//   node agent.ts finish ACTION_ID   a later request pays it, with no model

import { appendFile } from "node:fs/promises";
import { generateText, isStepCount, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { AlreadyRan, Denied, Pending, Sayso } from "sayso";
import { z } from "zod";

const Refund = z.object({ customer: z.string(), amount: z.int().positive().describe("In cents") });

async function pay({ customer, amount }: z.infer<typeof Refund>): Promise<string> {
  await appendFile("payments.log", `${customer} ${amount}\n`);
  return `Refunded ${customer}.`;
}

const refund = new Sayso().guard(pay, {
  action: "refund",
  resource: ({ customer }) => `customer:${customer}`,
  effects: ["transfer"],
  spend: ({ amount }) => ({ amountMinor: amount, currency: "USD" }),
});

function inWords(error: unknown): string {
  if (error instanceof Pending) return `${error.message} It waits as ${error.actionId}`;
  if (error instanceof Denied) return `Not refunded: ${error.message}`;
  if (error instanceof AlreadyRan)
    return `Made earlier. Its outcome is: ${error.receipt?.status ?? "unknown"}.`;
  throw error;
}

/** In place of a provider's model. */
function scriptedModel(): MockLanguageModelV4 {
  const usage = {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  };
  const calls = ["eve", "bob"].map((customer) => ({
    type: "tool-call" as const,
    toolCallId: `call_${customer}`,
    toolName: "refund",
    input: JSON.stringify({ customer, amount: 12000 }),
  }));
  const rest = { usage, warnings: [] };
  return new MockLanguageModelV4({
    doGenerate: [
      { content: calls, finishReason: { unified: "tool-calls", raw: undefined }, ...rest },
      {
        content: [{ type: "text", text: "Done." }],
        finishReason: { unified: "stop", raw: undefined },
        ...rest,
      },
    ],
  });
}

async function chat(): Promise<string> {
  const { steps } = await generateText({
    model: scriptedModel(),
    prompt: "Refund Eve and Bob.",
    stopWhen: isStepCount(5),
    tools: {
      refund: tool({
        description: "Refunds a customer.",
        inputSchema: Refund,
        execute: (input) => refund(input).catch(inWords),
      }),
    },
  });
  return steps.flatMap((step) => step.toolResults.map((result) => result.output)).join("\n");
}

const [command, actionId] = process.argv.slice(2);
console.log(command === "finish" ? await refund.resume(actionId).catch(inWords) : await chat());
