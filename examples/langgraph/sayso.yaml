# yaml-language-server: $schema=../../docs/policy.schema.json
agents: [{id: support-bot}]
users: [{id: maria}]
tuples: ["permission:customer.refund#grantee@agent:support-bot"]
policies:
  - name: large-refunds
    effect: require_approval
    when: input.amount > 5000
    approvers: user:maria
    message: Refunds over 50.00 need Maria.
tests:
  - name: only large refunds wait
    decide:
      - {subject: "agent:support-bot", action: refund, resource: "customer:ann", input: {amount: 2000}, expect: allow}
      - {subject: "agent:support-bot", action: refund, resource: "customer:bob", input: {amount: 12000}, expect: ask}
      - {subject: "agent:support-bot", action: delete, resource: "customer:bob", expect: deny}
