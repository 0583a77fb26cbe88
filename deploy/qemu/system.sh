#!/usr/bin/env bash
# Makes a card with card.sh from a Debian stand-in for Raspberry Pi OS, boots it in QEMU and flies it.
# Needs root and uv. With --upgrade it starts from the card of the run before, which is quicker.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../common.sh"
need_packages qemu-system-arm
cd "$project"

[[ -e $cache/stock.img ]] || "$deploy/qemu/stock.sh"
export OVERFLY_CARD=$cache/card
stock=$cache/stock.img
if [[ ${1:-} == --upgrade ]]; then
    stock=$cache/earlier.img
    [[ ! -e $OVERFLY_CARD/card.img ]] || mv "$OVERFLY_CARD/card.img" "$stock"
fi
rm -rf "$OVERFLY_CARD"
mkdir "$OVERFLY_CARD"
"$deploy/wheelhouse.sh" trixie "$cache/wheels"
uv run --no-sync python -m tests.deploy.booted_card

before=$(sha1sum <"$stock")
"$deploy/card.sh" "$stock" -o "$OVERFLY_CARD/card.img" --wheelhouse "$cache/wheels" --keys "$OVERFLY_CARD" \
    --model "$OVERFLY_CARD/first.ofm" --config "$OVERFLY_CARD/overfly.toml" \
    --hotspot 'Test; flight' --country gb --ssh-key "$OVERFLY_CARD/ssh.pub"
[[ $(sha1sum <"$stock") == "$before" ]] || fail "card.sh changed its input."

say "Booting"
uv run --no-sync pytest -v -n 0 tests/deploy/booted_card.py
