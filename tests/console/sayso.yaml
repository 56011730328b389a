org: acme

agents:
  - id: support-bot
    name: Support Bot
    description: Answers tickets and refunds orders.
    capabilities: [delegate.on_behalf]
  - {id: refund-worker, name: Refund Worker}
  - {id: release-agent, name: Release Agent}

users:
  - {id: maria, email: maria@example.com}
  - {id: omar, email: omar@example.com}

tuples:
  - group:support#member@agent:support-bot
  - group:finance#member@user:maria
  - permission:customer.*#grantee@group:support#member
  - permission:customer.*#grantee@user:maria
  - permission:**#grantee@agent:release-agent
  - report:q3#read@group:support#member

policies:
  - name: large-refunds
    effect: require_approval
    resource_type: customer
    action: refund
    when: input.amount > 5000
    approvers: group:finance#member
    summary: "'Refund for order ' + input.order"
    message: Refunds over 50.00 need someone in finance.
  - name: production
    description: Nothing changes in production unseen.
    effect: require_approval
    resource: prod*
    message: Changes to production need a second pair of eyes.
  - {name: no-deletes, effect: deny, action: delete, message: Agents never delete.}

limits:
  - {name: daily-refunds, action: refund, window: 24h, spend: {amountMinor: 100000, currency: USD}}

servers:
  payments: {command: ./not-installed}
