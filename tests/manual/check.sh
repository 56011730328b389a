#!/usr/bin/env bash
# Runs the commands and code of one page, given by its path in the repository, in a copy of the checkout.
# shellcheck source=tests/support/server.sh
. "$(dirname "$0")/../support/server.sh"

admin=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
# Not a URL, so that no command reaches a server that the reader of this has running.
export SAYSO_URL=unset SAYSO_ADMIN_TOKEN=$admin XDG_STATE_HOME=$scratch/state
export PIP_DISABLE_PIP_VERSION_CHECK=1 npm_config_audit=false npm_config_fund=false

note() { echo "  $1" >&3; }
curl() { command curl --fail-with-body --silent --show-error "$@"; }
newest_action() { SAYSO_TOKEN=$admin sayso actions --json | field actionId; }

# In the background and on a free port, where a reader would open another terminal.
serve_here() {
  local port
  port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  background sayso serve "$@" --listen "127.0.0.1:$port" --json --log error
  SAYSO_URL=http://127.0.0.1:$port
}

# What a reader would put in place of `…`.
fill_in() {
  case $1 in
  SAYSO_URL | SAYSO_ADMIN_TOKEN) ;;
  SAYSO_TOKEN) export SAYSO_TOKEN=$SAYSO_ADMIN_TOKEN ;;
  SAYSO_DATABASE_URL)
    database=$(mktemp -d)
    trap 'clean_up; "$root/scripts/postgres" stop "$database"; rm -rf "$database"' EXIT
    SAYSO_DATABASE_URL=$("$root/scripts/postgres" start "$database" fsync=off)
    export SAYSO_DATABASE_URL
    ;;
  *) echo "the test has no value for $1" >&2 && exit 1 ;;
  esac
}

loads() {
  printf %s "$1" >"$scratch/block.yaml"
  sayso test "$scratch/block.yaml"
}

# Programs on the reference pages assume the support agent's rules, its token, and Maria's in MARIA.
as_the_support_agent() {
  unset SAYSO_ADMIN_TOKEN
  serve "$root/examples/support-agent/sayso.yaml"
  MARIA=$(sayso token create user:maria) SAYSO_TOKEN=$(sayso token create agent:support-bot) "$@"
}

run_python() {
  local bin
  bin=$("$root/scripts/packages" "$root/clients/python/requirements.txt")/bin
  MYPYPATH=$root/clients/python/src "$bin/mypy" --strict "$1"
  as_the_support_agent env PYTHONPATH="$root/clients/python/src" "$bin/python" "$1"
}

run_ts() {
  install_tarball
  compile --types node --typeRoots "$("$root/scripts/packages" "$root/clients/typescript/tests/package.json")/node_modules/@types" "$1"
  as_the_support_agent node "${1%.ts}.js"
}

python3 "$root/tests/manual/extract.py" "$root/$1" >page.sh
mkdir sayso
tar -C "$root" --exclude={./target,./.git,./dist,node_modules,'.*_cache'} -c . | tar -C sayso -x
cd sayso
# `npx` finds the filesystem server here, and so downloads nothing.
mcp=$("$root/scripts/packages" "$root/tests/manual/package.json")
[ "$1" != docs/guard-mcp-tools.md ] || ln -s "$mcp/node_modules" .
# shellcheck source=/dev/null
. ../page.sh
[ "$1" != docs/guard-mcp-tools.md ] || node "$root/tests/manual/first_write.mjs" "$mcp"
