#!/usr/bin/env bash
# Builds Dockerfile.arm64 and its test stage with buildah, on a base that needs no registry, and runs it.
# Needs root and uv. Arguments are pytest's, in place of deploy/onboard-tests.txt.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../common.sh"
need_packages buildah
need_emulator
need_base
cd "$project"

work=$(mktemp -d -p "$cache" container.XXXXXX)
buildah=(buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs)
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker  # OCI's format has no health check
trap 'jobs -p | xargs -r kill || true; wait; rm -rf --one-file-system "$work"' EXIT
overfly() { uv run --no-sync overfly "$@"; }

base=$("${buildah[@]}" from --arch arm64 scratch)
"${buildah[@]}" add --quiet "$base" "$cache/base.tar" /
"${buildah[@]}" config --arch arm64 --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env "QEMU_CPU=$QEMU_CPU" "$base"
"${buildah[@]}" commit --quiet --rm "$base" localhost/base:arm64 >/dev/null

"$deploy/wheelhouse.sh" trixie wheelhouse pytest pytest-timeout hypothesis
say "Building"
# With no stage skipped, one pass runs the tests and makes the image.
"${buildah[@]}" bud --platform linux/arm64 --pull-never --build-arg BASE=localhost/base:arm64 \
    ${1:+--build-arg "TESTS=$*"} --skip-unused-stages=false -f Dockerfile.arm64 -t localhost/overfly . >&2

say "Running"
state=$work/state
overfly pair "$state" >/dev/null 2>&1
mkdir "$state/photos" "$work/tmp"
uv run --no-sync python -m tests.deploy.synthetic "$state/photos"
mv "$state/photos/model.ofm" "$state/"
for copy in {1..60}; do cp "$state/photos/0.jpg" "$state/photos/copy-$copy.jpg"; done
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
printf 'model = "model.ofm"\nsource = "photos"\n[link]\npublish = "tcp://127.0.0.1:%s"\nkeys = "aircraft.key"\n' \
    "$port" >"$state/overfly.toml"
chown -R 900:900 "$state" "$work/tmp"
container=$("${buildah[@]}" from --pull-never localhost/overfly)
# buildah would sometimes mount the image's own, empty volume over ours.
"${buildah[@]}" config --volume /var/lib/overfly- "$container"
run=("${buildah[@]}" run -v "$state:/var/lib/overfly" -v "$work/tmp:/tmp" "$container" --)
# buildah runs neither an image's command nor its health check by itself.
configured() { "${buildah[@]}" inspect --type image --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" localhost/overfly; }
mapfile -t start < <({ configured Entrypoint; configured Cmd; } | grep .)
mapfile -t health < <(configured Healthcheck.Test | grep . | tail -n +2)

[[ $("${run[@]}" id -u) == 900 ]] || fail "The container does not run as user 900."
! "${run[@]}" "${health[@]}" 2>/dev/null || fail "The container is healthy with no daemon."
"${run[@]}" "${start[@]}" 2>"$work/log" &
daemon=$!
overfly watch "tcp://127.0.0.1:$port" --keys "$state" --topic zones --count 1 --timeout 200 | grep -q '"class"' ||
    fail "No zones came. $(cat "$work/log")"
"${run[@]}" "${health[@]}" || fail "The container is unhealthy with a daemon."
wait "$daemon" || fail "The daemon failed. $(cat "$work/log")"
! grep Compiling "$work/log" || fail "The image lacks kernels."
compgen -G "$state/recordings/flight-*/*.mcap" >/dev/null || fail "Nothing was recorded."
say "Passed"
