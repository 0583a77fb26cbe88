#!/usr/bin/env bash
# Pins the aircraft's packages anew, after a change to the dependencies in pyproject.toml. Needs uv.
set -euo pipefail
cd "$(dirname "$0")"

pin() {  # SUITE PYTHON NUMPY
    {
        echo "# What flies on 64-bit Raspberry Pi OS $1, with Python $2. Written by pin.sh."
        echo "# numpy is the system's, which apt's picamera2 is built against."
        uv pip compile --quiet ../pyproject.toml --constraints <(echo "numpy==$3") --no-header --no-annotate \
            --python-version "$2" --python-platform aarch64-manylinux_2_36 --only-binary :all:
    } >"constraints-$1.new"
    mv "constraints-$1.new" "constraints-$1.txt"
}

pin bookworm 3.11 1.24.2
pin trixie 3.13 2.2.4
