// Requests a refund and prints its id. Given that id, pays it.

import { Sayso } from "sayso";

const refund = new Sayso().guard(({ amount }) => `paid ${amount}`, {
  action: "refund",
  resource: "customer:c1",
  effects: ["transfer"],
  spend: ({ amount }) => ({ amountMinor: amount, currency: "USD" }),
});

const actionId = process.argv[2];
console.log(
  await (actionId ? refund.resume(actionId) : refund({ amount: 12000 }).catch((pending) => pending.actionId)),
);
