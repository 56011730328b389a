#!/usr/bin/env bash
# Walks a support agent through a small refund, a delete and a large refund. It needs bash and curl.
#
# With SAYSO_TOKEN set to the admin's token, it uses the server at SAYSO_URL, which must be serving
# the sayso.yaml beside this script. Without, it starts its own on scratch data, and at the end kills
# that one with -9 to show that the receipt survives.
#
# SAYSO names the binary. By default it is built from this checkout.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if [ -z "${SAYSO:-}" ]; then
  cargo build --release --locked --manifest-path "$here/../../Cargo.toml" --bin sayso
  SAYSO=${CARGO_TARGET_DIR:-$here/../../target}/release/sayso
fi
sayso() { "$SAYSO" "$@"; }
step() { printf '\n== %s\n' "$*"; }

# The first text member of this name in the JSON on standard input.
field() { grep -o "\"$1\": *\"[^\"]*\"" | sed -n '1s/.*: *"\(.*\)"/\1/p'; }

expect() {
  [ "$2" = "$3" ] || { echo "expected $1 $2, got ${3:-nothing}" >&2; exit 1; }
  echo "$1: $3"
}

start_server() {
  sayso_out=$scratch/out.$1
  "$SAYSO" serve --json --policy "$here/sayso.yaml" --data "$scratch/data" --listen 127.0.0.1:0 --log warn >"$sayso_out" &
  server=$!
  until [ -s "$sayso_out" ]; do kill -0 "$server"; sleep 0.05; done
  SAYSO_URL=$(field url <"$sayso_out")
}

export SAYSO_URL=${SAYSO_URL:-http://127.0.0.1:7296} SAYSO_TOKEN=${SAYSO_TOKEN:-}
server=
if [ -z "$SAYSO_TOKEN" ]; then
  scratch=$(mktemp -d)
  trap 'kill "$server" 2>/dev/null && wait "$server"; rm -rf "$scratch"' EXIT
  start_server first
  SAYSO_TOKEN=$(field adminToken <"$sayso_out")
fi

agent_token=$(sayso token create agent:support-bot --expires 1h)
maria_token=$(sayso token create user:maria --expires 1h)

# What the agent's own code would send. The token goes in by a pipe, where `ps` cannot see it.
agent() {
  curl -sS --noproxy 127.0.0.1 -H @<(echo "Authorization: Bearer $agent_token") \
    -H 'Content-Type: application/json' -d "${2:-}" "$SAYSO_URL/api/v1/$1"
}
refund() {
  echo "\"action\": \"refund\", \"resource\": {\"type\": \"customer\", \"id\": \"c1\"}, \"effects\": [\"transfer\"],
        \"input\": {\"amount\": $1}, \"spend\": {\"amountMinor\": $1, \"currency\": \"USD\"}"
}

step "A refund of 20.00 runs at once"
reply=$(agent actions/start "{$(refund 2000), \"executor\": \"billing\"}")
expect status running "$(field status <<<"$reply")"
reply=$(agent "leases/$(field leaseId <<<"$reply")/receipt" '{"status": "succeeded", "result": {"refund": "re_1"}}')
expect receipt succeeded "$(field status <<<"$reply")"

step "A delete is denied"
reply=$(agent actions '{"action": "delete", "resource": {"type": "customer", "id": "c1"}, "effects": ["delete"]}')
expect status denied "$(field status <<<"$reply")"
field message <<<"$reply"

step "A refund of 120.00 waits for finance"
reply=$(agent actions "{$(refund 12000)}")
expect status pending "$(field status <<<"$reply")"
action=$(field actionId <<<"$reply")
expect "leasing it early" denied "$(agent "actions/$action/lease" | field error)"
expect "approving its own" self_approval "$(agent "actions/$action/approve" | field error)"

step "Maria runs: sayso approvals"
SAYSO_TOKEN=$maria_token sayso approvals
step "Maria runs: sayso approvals approve $action"
SAYSO_TOKEN=$maria_token sayso approvals approve "$action"

step "The agent runs it, with exactly the input that she approved"
lease=$(agent "actions/$action/lease" | field leaseId)
reply=$(agent "leases/$lease/consume" '{"executor": "billing", "input": {"amount": 99000}}')
expect "with another amount" binding_mismatch "$(field error <<<"$reply")"
expect consumed "$action" "$(agent "leases/$lease/consume" '{"executor": "billing"}' | field actionId)"
receipt=$(agent "leases/$lease/receipt" '{"status": "succeeded", "result": {"refund": "re_2"}}' | field receiptId)

step "It cannot run twice"
expect "the same lease" lease_consumed "$(agent "leases/$lease/consume" '{"executor": "billing"}' | field error)"
expect "a new lease" already_executed "$(agent "actions/$action/lease" | field error)"

if [ -n "$server" ]; then
  step "kill -9, and a restart"
  kill -9 "$server"
  wait "$server" 2>/dev/null || true
  start_server second
fi
expect "the receipt" "$receipt" "$(sayso actions show "$action" --json | field receiptId)"
step "sayso actions show $action"
sayso actions show "$action"
