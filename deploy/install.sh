#!/usr/bin/env bash
# Installs or upgrades Overfly on 64-bit Raspberry Pi OS. Config, keys, models and recordings are kept.
#
#   sudo deploy/install.sh [--wheelhouse FOLDER] [--container]
#
#   --wheelhouse  wheels from wheelhouse.sh; without it they are downloaded
#   --container   only the program and its user: no picamera2, no service
set -euo pipefail
umask 022
deploy=$(cd "$(dirname "$0")" && pwd)
home=/opt/overfly state=/var/lib/overfly boot=/boot/firmware

say() { echo "install: $*" >&2; }
fail() { echo "Error: $*" >&2; exit 1; }

wheelhouse='' container=''
while (($#)); do
    case $1 in
        --wheelhouse) wheelhouse=${2:-}; [[ -d $wheelhouse ]] || fail "--wheelhouse needs a folder."; shift ;;
        --container) container=yes ;;
        -h | --help) sed -n '2,7s/^# \?//p' "$0"; exit ;;
        *) fail "Unknown option $1; expected --wheelhouse FOLDER or --container." ;;
    esac
    shift
done

architecture=$(dpkg --print-architecture 2>/dev/null || uname -m)
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release 2>/dev/null || true)
pins=$deploy/constraints-$suite.txt
[[ $architecture == arm64 && -e $pins ]] ||
    fail "This system is $architecture $suite; expected 64-bit Raspberry Pi OS, bookworm or trixie." \
        "To make a card on a laptop, use deploy/card.sh."
((EUID == 0)) || fail "This needs root. Run it with sudo."

install_packages() {
    local packages=(passwd python3 python3-numpy) missing=() package
    [[ $container ]] || packages+=(python3-picamera2)
    [[ $wheelhouse ]] || packages+=(python3-venv)
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=0 \
        "${missing[@]}" >/dev/null
    apt-get clean
}

# Each version has a folder of its own, and one link says which flies: a power cut leaves the old or the new.
install_program() {
    local wheels=("$wheelhouse"/overfly-*.whl) pips=("$wheelhouse"/pip-*.whl)
    [[ ${#wheels[@]} == 1 && -e ${wheels[0]} && -e ${pips[0]} ]] ||
        fail "$wheelhouse lacks Overfly's wheel or pip's. Fill it with: deploy/wheelhouse.sh $suite FOLDER"
    release=$home/$(cat "${wheels[0]}" "$pins" | sha256sum | cut -c-12)
    if [[ $(readlink $home/current) != "$release" ]]; then
        say "Installing the wheels"
        /usr/bin/python3 -m venv --clear --without-pip --system-site-packages "$release"
        "$release/bin/python" -I "${pips[-1]}/pip" --isolated install --quiet --no-index --no-compile \
            --no-warn-conflicts --disable-pip-version-check --no-cache-dir --find-links "$wheelhouse" \
            --constraint <(grep -v '^numpy==' "$pins") "${wheels[0]}"
    fi
    say "Compiling the kernels"
    sed "s|$home/current|$release|" "$deploy/overfly" | env -u NUMBA_CACHE_DIR -u PYTHONDONTWRITEBYTECODE sh -s prepare
    [[ $container ]] || "$release/bin/python" -c 'import picamera2' ||
        fail "picamera2 does not import, as shown above. The version that was installed before still flies."
    sync -f "$release"
    ln -sfn "$release" $home/next
    mv -T $home/next $home/current
    install -m 755 "$deploy/overfly" /usr/local/bin/overfly
}

install_user() {
    id overfly >/dev/null 2>&1 ||
        useradd --system --user-group --groups video,dialout --home-dir $state --shell /usr/sbin/nologin overfly
    install -d -o overfly -g overfly -m 750 $state
}

install_service() {
    [[ -e $state/overfly.toml ]] || install -o overfly -g overfly -m 644 "$deploy/overfly.toml" $state/
    [[ ! -d $boot ]] || mkdir -p $boot/overfly
    install -m 644 "$deploy/overfly.service" /etc/systemd/system/
    # After the system's 40-rpi-volatile-storage.conf, and before raspi-config's 80, which is the owner's choice.
    install -D -m 644 "$deploy/journal.conf" /etc/systemd/journald.conf.d/70-overfly.conf
    install -d -g systemd-journal -m 2755 /var/log/journal
    systemctl enable --quiet overfly.service
    if [[ -d /run/systemd/system ]]; then
        systemctl daemon-reload
        systemctl restart systemd-journald.service && journalctl --flush
        systemctl try-restart overfly.service || say "The service did not start. See: journalctl -u overfly"
    fi
}

install_packages
if [[ ! $wheelhouse ]]; then
    say "Downloading the wheels"
    wheelhouse=$(mktemp -d -p /var/tmp)
    trap 'rm -rf "$wheelhouse"' EXIT
    "$deploy/wheelhouse.sh" "$suite" "$wheelhouse"
fi
install_program
install_user
[[ $container ]] || install_service
find $home -mindepth 1 -maxdepth 1 -type d ! -path "$release" -exec rm -rf {} +
sync -f $home
say "Done."
[[ $container || -e $state/aircraft.key ]] ||
    say "Copy aircraft.key and any model to $boot/overfly/, then: sudo systemctl start overfly"
