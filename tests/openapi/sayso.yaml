# The rules that every route is called under.
org: acme
agents:
  - {id: bot, capabilities: [delegate.on_behalf, invoices.read, agent.register], attributes: {team: support}}
  - {id: worker}
users:
  - {id: maria, email: maria@example.com, roles: [editor], attributes: {department: finance}}
  - {id: omar}
roles:
  editor: [document.read]
resources:
  - {type: customer, id: c1, attributes: {tier: gold}}
tuples:
  - group:finance#member@user:maria
  - group:finance#member@user:omar
  - permission:customer.*#grantee@agent:bot
  - permission:customer.*#grantee@user:maria
  - invoice:i1#read@agent:bot
  - mcp_server:payments#invoke@agent:bot
policies:
  - {name: large-refunds, effect: require_approval, action: refund, when: input.amount > 5000, approvers: "group:finance#member", message: Finance must approve.}
  - {name: closing, effect: require_approval, action: close, approvers: "group:finance#member", quorum: 2}
  - {name: blocked, effect: deny, resource: blocked, message: This customer is blocked.}
limits:
  - {name: daily, action: refund, per: agent, window: 24h, spend: {amountMinor: 1000000, currency: USD}}
servers:
  payments:
    tools:
      refund: {effects: [write]}
tests:
  - name: refunds
    decide:
      - {subject: "agent:bot", action: refund, resource: "customer:c1", input: {amount: 5001}, expect: ask}
      - {subject: "agent:bot", action: close, resource: "customer:c1", expect: ask}
      - {subject: "agent:bot", action: read, resource: "customer:blocked", expect: deny}
