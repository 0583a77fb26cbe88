#!/usr/bin/env bash
# An arm64 Python under qemu-user, with the aircraft's pinned packages, pytest and this clone's code.
# The first run sets it up. Takes Python's own arguments.
#
#   OVERFLY_SUITE  trixie (the default) or bookworm
#   OVERFLY_EXTRA  more packages to install
#   OVERFLY_QEMU   an emulator and its options, in place of the registered one
#   QEMU_CPU       cortex-a53, cortex-a72 (the default) or cortex-a76
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../common.sh"

suite=${OVERFLY_SUITE:-trixie}
pins=$deploy/constraints-$suite.txt
[[ -e $pins ]] || fail "OVERFLY_SUITE is $suite; expected trixie or bookworm."
root=$cache/$suite
need_emulator

if [[ ! -d $root ]]; then
    say "Unpacking $suite's Python for arm64"
    rm -rf "$root.new"
    mkdir -p "$cache"
    bootstrap --variant=extract --include=python3,libstdc++6,zlib1g "$suite" "$root.new"
    [[ -e $root.new/lib ]] || ln -s usr/lib "$root.new/lib"
    mv "$root.new" "$root"
fi

python=$(realpath "$root/usr/bin/python3")
wanted="$(cat "$pins") ${OVERFLY_EXTRA:-}"
installed=$root/site/.$(sha256sum <<<"$wanted" | cut -c-12)
if [[ ! -e $installed ]]; then
    say "Installing the pinned packages"
    command -v uv >/dev/null || fail "This needs uv. Run: pip install uv"
    rm -f "$root"/site/.[0-9a-f]*
    # shellcheck disable=SC2086
    uv pip install --quiet --target "$root/site" --only-binary :all: --python-version "${python##*python}" \
        --python-platform aarch64-manylinux_2_36 -r "$pins" pytest pytest-timeout hypothesis ${OVERFLY_EXTRA:-}
    touch "$installed"
fi

unset PYTHONDONTWRITEBYTECODE  # else every process would compile numba from source again
export QEMU_LD_PREFIX=$root PYTHONNOUSERSITE=1
export PYTHONPATH=$root/site:$project/shared:$project/onboard:$project/trainer:$project/station:$project/cli:$project
export NUMBA_CPU_NAME=${NUMBA_CPU_NAME:-generic} NUMBA_CPU_FEATURES=  # as on the aircraft
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$cache/kernels}
# shellcheck disable=SC2086
exec ${OVERFLY_QEMU:-} "$python" "$@"
