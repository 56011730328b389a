# yaml-language-server: $schema=../../docs/policy.schema.json
agents: [{id: support-bot}]
users: [{id: maria}]
tuples:
  - customer:bob#refund@agent:support-bot
  - group:finance#member@user:maria
policies:
  - name: every-refund
    effect: require_approval
    action: refund
    approvers: group:finance#member
    message: Someone in finance must approve this refund.
tests:
  - name: only its own customers, and only with approval
    decide:
      - {subject: "agent:support-bot", action: refund, resource: "customer:bob", expect: ask}
      - {subject: "agent:support-bot", action: refund, resource: "customer:eve", expect: deny}
