# shellcheck shell=bash
# Sourced by the suites: a scratch folder as the working directory, and servers that end with the suite.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
scratch=$(mktemp -d)
clean_up() {
  # Only those that still run, since the id of one that has ended may be another's by now.
  for job in $(jobs -rp); do kill "$job" || true; done
  wait
  cd /
  rm -rf "$scratch"
}
trap clean_up EXIT
cd "$scratch"

mkdir bin
ln -s "$(realpath "${SAYSO_BIN:-$root/target/debug/sayso}")" bin/sayso
unset "${!SAYSO_@}" "${!OTEL_@}" "${!LANGSMITH_@}" "${!LANGCHAIN_@}" "${!OPENAI_@}"
export PATH=$scratch/bin:$PATH PYTHONDONTWRITEBYTECODE=1 DO_NOT_TRACK=1 npm_config_update_notifier=false
export NO_PROXY=127.0.0.1${NO_PROXY:+,$NO_PROXY} no_proxy=127.0.0.1${no_proxy:+,$no_proxy}

# The first text member of this name in the JSON on standard input.
field() { grep -o "\"$1\": *\"[^\"]*\"" | sed -n '1s/.*: *"\(.*\)"/\1/p'; }

# Starts a command, and waits until it has written to the file `ready`.
background() {
  rm -f "$scratch/ready"
  "$@" >"$scratch/ready" &
  until [ -s "$scratch/ready" ]; do kill -0 $! && sleep 0.05 || exit 1; done
}

# Tests and serves a policy file. Sets SAYSO_URL, and SAYSO_TOKEN to the admin's token.
# Further arguments name the store, which is otherwise a new folder.
serve() {
  [ $# -gt 1 ] || set -- "$1" --data "$(mktemp -d -p "$scratch")"
  sayso test "$1" >/dev/null
  background sayso serve --json --policy "$@" --listen 127.0.0.1:0 --log error
  SAYSO_URL=$(field url <"$scratch/ready") SAYSO_TOKEN=$(field adminToken <"$scratch/ready")
  export SAYSO_URL SAYSO_TOKEN
}

# Sets LOSSY_URL to a proxy in front of SAYSO_URL.
serve_lossy_proxy() {
  background python3 "$root/tests/support/lossy_proxy.py" "$SAYSO_URL"
  LOSSY_URL=$(cat "$scratch/ready")
  export LOSSY_URL
}

# Makes the working directory an npm project that has the TypeScript client, as a user would get it.
install_tarball() {
  echo '{"private": true, "type": "module"}' >package.json
  npm install --silent --offline --no-audit --no-fund "$("$root/scripts/pack" typescript "$scratch/dist")"
}

# Checks TypeScript files strictly, and writes each one's JavaScript beside it.
compile() {
  "$("$root/scripts/packages" "$root/clients/typescript/package.json")/node_modules/.bin/tsc" \
    --strict --target es2022 --module nodenext "$@"
}

# expect WHAT PATTERN TEXT, where the pattern is a glob.
expect() {
  # shellcheck disable=SC2053
  [[ $3 == $2 ]] || { printf 'FAILED: %s\nexpected: %s\n     got: %s\n' "$1" "$2" "$3" >&2; exit 1; }
  echo "ok: $1"
}

# The statuses of all actions, in alphabetical order.
statuses() {
  sayso actions --json | python3 -c 'import json, sys
found = json.load(sys.stdin)
print(*sorted(action["status"] for action in (found["data"] if "data" in found else found)))'
}
