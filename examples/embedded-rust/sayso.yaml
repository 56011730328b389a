# yaml-language-server: $schema=../../docs/policy.schema.json
agents: [{id: support-bot}]
users: [{id: maria}, {id: omar}]
tuples: ["permission:customer.refund#grantee@agent:support-bot"]
policies:
  - {name: four-eyes, effect: require_approval, when: input.amount > 10000, approvers: ["user:maria", "user:omar"], quorum: 2}
tests:
  - name: over 100.00 takes two people
    decide:
      - {subject: "agent:support-bot", action: refund, resource: "customer:bob", input: {amount: 10000}, expect: allow}
      - {subject: "agent:support-bot", action: refund, resource: "customer:bob", input: {amount: 10001}, expect: ask}
