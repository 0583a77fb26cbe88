#!/usr/bin/env bash
# The on-board tests on arm64, under qemu-user. Needs uv; as root it installs the apt packages that it lacks.
# Arguments are pytest's, in place of deploy/onboard-tests.txt. python.sh lists the variables.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../common.sh"
cd "$project"

if (($# == 0)); then
    set -- @deploy/onboard-tests.txt
    inputs=$(mktemp -d)
    trap 'rm -rf "$inputs"' EXIT
    say "Comparing tiles with this machine's"
    uv run --no-sync python -m tests.deploy.synthetic "$inputs"
    uv run --no-sync python -m benchmarks.arm_same_bits "$inputs/model.ofm" "$inputs"
fi
say "Running the tests"
"$deploy/qemu/python.sh" -m pytest -q -p no:cacheprovider -o addopts=--import-mode=importlib -m 'not slow' "$@"
say "Passed"
