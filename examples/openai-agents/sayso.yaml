# yaml-language-server: $schema=../../docs/policy.schema.json
agents: [{id: support-bot}]
users: [{id: maria, roles: [finance]}]
roles:
  finance: [actions.approve]
resources:
  - {type: customer, id: bob, attributes: {flagged: false}}
  - {type: customer, id: eve, attributes: {flagged: true}}
policies:
  - {name: refunds, effect: allow, resource_type: customer, action: refund, when: agent.id == 'support-bot'}
  - {name: fraud, effect: deny, when: resource.flagged, message: This customer is under review.}
  - {name: over-fifty, effect: require_approval, when: action.spend.amountMinor > 5000}
tests:
  - name: a flag beats an approval
    decide:
      - {subject: "agent:support-bot", action: refund, resource: "customer:bob", spend: {amountMinor: 5000, currency: USD}, expect: allow}
      - {subject: "agent:support-bot", action: refund, resource: "customer:bob", spend: {amountMinor: 5001, currency: USD}, expect: ask}
      - {subject: "agent:support-bot", action: refund, resource: "customer:eve", spend: {amountMinor: 5001, currency: USD}, expect: deny}
