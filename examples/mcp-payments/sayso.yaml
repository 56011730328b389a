# A payments server of your own. Small refunds run, large ones wait for finance, and a day has a total.
#
#   PAYMENTS_KEY=… sayso serve --policy examples/mcp-payments/sayso.yaml     # then point the client at /mcp/payments

agents:
  - id: support-bot
users:
  - id: maria

tuples:
  - group:support#member@agent:support-bot
  - group:finance#member@user:maria
  - mcp_tool:payments/refund#invoke@group:support#member
  - mcp_tool:payments/list_charges#invoke@group:support#member
  - customer:c1#refund@group:support#member

servers:
  payments:
    command: payments-mcp
    env: {API_KEY: "${PAYMENTS_KEY}"}
    tools:
      list_charges: {effects: [read]}
      refund:
        effects: [transfer]
        spend: {amountMinor: input.amount, currency: "'USD'"}
        requires: [{action: refund, resource: "'customer:' + input.customer"}]

policies:
  - name: large-refunds
    effect: require_approval
    resource: payments/refund
    when: action.spend.amountMinor > 5000
    approvers: group:finance#member
    message: Refunds over 50.00 need someone in finance.

limits:
  - name: daily-refunds
    resource: payments/refund
    window: 24h
    spend: {amountMinor: 50000, currency: USD}

tests:
  - name: refunds
    decide:
      - {subject: "agent:support-bot", action: invoke, resource: "mcp_tool:payments/refund", input: {customer: c1, amount: 5000}, expect: allow}
      - {subject: "agent:support-bot", action: invoke, resource: "mcp_tool:payments/refund", input: {customer: c1, amount: 12000}, expect: ask}
      - {subject: "agent:support-bot", action: invoke, resource: "mcp_tool:payments/refund", input: {customer: c2, amount: 100}, expect: deny}
      - {subject: "agent:support-bot", action: invoke, resource: "mcp_tool:payments/refund", input: {customer: c1, amount: "100"}, expect: deny}
