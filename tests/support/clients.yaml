# The rules that the Python and TypeScript clients are tested against.
agents:
  - {id: bot}
  - {id: planner, capabilities: [delegate.on_behalf]}
  - {id: worker}
  - {id: rogue}
users:
  - {id: maria}
  - {id: omar}
tuples:
  - group:finance#member@user:maria
  - group:finance#member@user:omar
  - permission:customer.*#grantee@agent:bot
  - permission:customer.*#grantee@agent:rogue
  - permission:customer.*#grantee@user:maria
  - invoice:i1#read@agent:bot
  - invoice:i2#read@agent:bot
policies:
  - name: large-refunds
    effect: require_approval
    action: refund
    when: input.amount > 5000
    approvers: group:finance#member
    message: Finance must approve.
  - name: closing
    effect: require_approval
    action: close
    approvers: group:finance#member
    quorum: 2
  - name: blocked-customer
    effect: deny
    resource: blocked
    message: This customer is blocked.
tests:
  - name: refunds
    decide:
      - {subject: "agent:bot", action: refund, resource: "customer:c1", input: {amount: 5000}, expect: allow}
      - {subject: "agent:bot", action: refund, resource: "customer:c1", input: {amount: 5001}, expect: ask}
      - {subject: "agent:bot", action: close, resource: "customer:c1", expect: ask}
      - {subject: "agent:bot", action: read, resource: "customer:blocked", expect: deny}
