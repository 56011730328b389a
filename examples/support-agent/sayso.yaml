# yaml-language-server: $schema=../../docs/policy.schema.json
#
# A support agent may look customers up and refund them. Large refunds wait for finance, and it
# deletes nothing.

agents:
  - {id: support-bot, name: Support Bot}

users:
  - {id: maria, email: maria@example.com}

tuples:
  - group:support#member@agent:support-bot
  - group:finance#member@user:maria
  # Every action on every customer. The policies below narrow that.
  - permission:customer.*#grantee@group:support#member

policies:
  - name: large-refunds
    effect: require_approval
    resource_type: customer
    action: refund
    when: input.amount > 5000
    approvers: group:finance#member
    message: Refunds over 50.00 need someone in finance.

  - name: no-deletes
    effect: deny
    action: delete
    message: Support agents never delete.

tests:
  - name: refunds
    decide:
      - {subject: "agent:support-bot", action: refund, resource: "customer:c1", input: {amount: 5000}, expect: allow}
      - {subject: "agent:support-bot", action: refund, resource: "customer:c1", input: {amount: 5001}, expect: ask}
      # A rule that cannot be evaluated applies.
      - {subject: "agent:support-bot", action: refund, resource: "customer:c1", input: {amount: "9000"}, expect: ask}
      - {subject: "agent:support-bot", action: refund, resource: "customer:c1", expect: ask}

  - name: everything else
    decide:
      - {subject: "agent:support-bot", action: read, resource: "customer:c1", expect: allow}
      - {subject: "agent:support-bot", action: Delete, resource: "customer:c1", expect: deny}
      - {subject: "agent:support-bot", action: read, resource: "payroll:2027", expect: deny}
      - {subject: "agent:stranger", action: read, resource: "customer:c1", expect: deny}
