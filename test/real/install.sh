#!/usr/bin/env bash
# Installs the agent CLIs pinned in agents/package.json, the tools in hooks/package.json, and Node 22 to run
# them, into $MELTEMI_TEST_AGENTS (default: meltemi-test-agents in the user's cache folder).
# Prints that folder. Nothing is put on PATH, and nothing is installed twice.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
dest=${MELTEMI_TEST_AGENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/meltemi-test-agents}
mkdir -p "$dest"

if [ ! -x "$dest/node/bin/node" ]; then
  if node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
    mkdir -p "$dest/node/bin"
    ln -sf "$(node -p process.execPath)" "$dest/node/bin/node"
  elif command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$dest/node" -c conda-forge 'nodejs=22' >&2
  else
    echo "install.sh: needs Node 22 or newer on PATH, or micromamba to fetch it" >&2
    exit 1
  fi
fi

# install_packages MANIFEST FOLDER
install_packages() {
  if ! cmp -s "$1" "$2/installed.json"; then
    mkdir -p "$2"
    cp "$1" "$2/package.json"
    (cd "$2" && PATH="$dest/node/bin:$PATH" npm install --no-package-lock --no-audit --no-fund >&2)
    cp "$1" "$2/installed.json"
  fi
}

install_packages "$here/agents/package.json" "$dest"
# These have a folder of their own, since a test copies their node_modules whole.
install_packages "$here/hooks/package.json" "$dest/hooks"
echo "$dest"
