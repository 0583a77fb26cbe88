#!/usr/bin/env bash
# Gathers the aircraft's pinned arm64 wheels, and one of this clone, on any machine with Python.
#
#   wheelhouse.sh bookworm|trixie FOLDER [MORE_PACKAGES...]
set -euo pipefail
deploy=$(cd "$(dirname "$0")" && pwd)

case ${1:-}:${2:+folder} in
    bookworm:folder) python=3.11 ;;
    trixie:folder) python=3.13 ;;
    *) echo "Usage: $0 bookworm|trixie FOLDER [MORE_PACKAGES...]" >&2; exit 2 ;;
esac
pins=$deploy/constraints-$1.txt
folder=$2
shift 2

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
python3 -m venv "$tools"
pip=("$tools/bin/pip" --quiet --disable-pip-version-check)
target=(--dest "$folder" --only-binary :all: --python-version "$python" --platform manylinux2014_aarch64)
for glibc in {17..36}; do target+=(--platform "manylinux_2_${glibc}_aarch64"); done

grep -v '^numpy==' "$pins" >"$tools/pins"  # the system has it
"${pip[@]}" download "${target[@]}" --no-deps --requirement "$tools/pins"
"${pip[@]}" download "${target[@]}" --constraint "$tools/pins" pip "$@"
rm -f "$folder"/overfly-*.whl
"${pip[@]}" wheel --no-deps --wheel-dir "$folder" "$deploy/.."
