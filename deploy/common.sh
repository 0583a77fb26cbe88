# shellcheck shell=bash
# Shared by the scripts that run arm64 code on a Debian or Ubuntu PC.

deploy=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
project=$(dirname "$deploy")
cache=${OVERFLY_ARM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/overfly-arm64}
export QEMU_CPU=${QEMU_CPU:-cortex-a72}  # QEMU's default CPU is five times slower to emulate
export OPENBLAS_NUM_THREADS=1

say() { printf '[%3d s] %s\n' "$SECONDS" "$*" >&2; }
fail() { echo "Error: $*" >&2; exit 1; }

need_packages() {
    local missing=() package
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || fail "Packages are missing. Run: sudo apt-get install ${missing[*]}"
    say "Installing ${missing[*]}"
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=120 "${missing[@]}" >/dev/null
}

# Afterwards arm64 programs start like native ones, in a chroot too.
need_emulator() {
    [[ $(uname -m) == aarch64 || -e /proc/sys/fs/binfmt_misc/qemu-aarch64 ]] && return
    need_packages qemu-user-static binfmt-support
    update-binfmts --enable qemu-aarch64 ||
        fail "Cannot register QEMU for arm64 programs. Run: sudo update-binfmts --enable qemu-aarch64"
}

bootstrap() {  # mmdebstrap's arguments
    need_packages mmdebstrap arch-test debian-archive-keyring
    mmdebstrap --quiet --arch=arm64 --aptopt='Acquire::Check-Valid-Until "false"' "$@"
}

# Debian trixie for arm64, with apt and Python, as $cache/base.tar.
need_base() {
    [[ -e $cache/base.tar ]] && return
    say "Bootstrapping Debian for arm64"
    mkdir -p "$cache"
    bootstrap --variant=apt --include=python3 trixie "$cache/base.new.tar"
    mv "$cache/base.new.tar" "$cache/base.tar"
}

# Runs a command inside a root file system. It sees no disk of this machine, and leaves no process or mount.
inside() {  # ROOT COMMAND...
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child bash -euc '
        root=$1; shift
        mount -t proc proc "$root/proc"
        for folder in dev run tmp; do mount -t tmpfs tmpfs "$root/$folder"; done
        for node in null zero random urandom; do
            touch "$root/dev/$node"
            mount --bind "/dev/$node" "$root/dev/$node"
        done
        mkdir "$root/dev/shm" "$root/dev/pts"
        ln -s /proc/self/fd "$root/dev/fd"
        for file in /etc/resolv.conf /etc/hosts; do
            if [[ -L $root$file ]]; then  # into /run, which is ours
                target=$(chroot "$root" readlink -m "$file")
                [[ $target != /run/* ]] || install -D -m 644 "$file" "$root$target"
            else
                [[ -e $root$file ]] || touch "$root$file"
                mount --bind -o ro "$file" "$root$file"
            fi
        done
        env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 QEMU_CPU="$QEMU_CPU" \
            DEBIAN_FRONTEND=noninteractive ${http_proxy:+http_proxy="$http_proxy"} chroot "$root" "$@"
    ' inside "$@"
}
