#!/usr/bin/env bash
# Makes a card image from stock Raspberry Pi OS Lite (64-bit). Runs on Debian or Ubuntu, with internet.
#
#   sudo deploy/card.sh STOCK.img[.xz] -o CARD.img --keys FOLDER [OPTIONS]
#
#   --keys FOLDER        from `overfly pair`, or its aircraft.key
#   --model MODEL        without one, the aircraft waits to be taught
#   --config FILE        in place of deploy/overfly.toml
#   --calibration FILE   the lens calibration that the config names
#   --hotspot NAME       make a Wi-Fi network, with a new random password
#   --wifi NAME          or join one; its password is read from standard input
#   --country CODE       where Wi-Fi is used, such as GB
#   --ssh-key FILE.pub   let this key log in as `pilot`; otherwise nobody can log in
#   --hostname NAME      default: overfly
#   --wheelhouse FOLDER  wheels from wheelhouse.sh; otherwise they are downloaded
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/common.sh"
ROOM_MB=1500  # for picamera2, the wheels and their installation

stock='' output='' model='' keys='' config=$deploy/overfly.toml calibration=''
hotspot='' wifi='' country='' ssh_key='' hostname=overfly wheelhouse='' password=''

read_options() {
    local name
    while (($#)); do
        case $1 in
            -h | --help) sed -n '2,15s/^# \?//p' "$0"; exit ;;
            -o) set -- --output "${@:2}" ;;
            --output | --model | --keys | --config | --calibration | --hotspot | --wifi | --country | \
                --ssh-key | --hostname | --wheelhouse)
                (($# > 1)) || fail "$1 needs a value."
                name=${1#--}
                printf -v "${name/-/_}" %s "$2"
                shift 2 ;;
            -*) fail "Unknown option $1. See --help." ;;
            *) [[ ! $stock ]] || fail "Two images are given, $stock and $1; expected one."; stock=$1; shift ;;
        esac
    done
}

check_options() {
    local file
    [[ $stock && $output && $keys ]] || fail "Give a stock image, -o and --keys. See --help."
    [[ ! -d $keys ]] || keys=$keys/aircraft.key
    for file in "$stock" ${model:+"$model"} "$keys" "$config" ${calibration:+"$calibration"} ${ssh_key:+"$ssh_key"}; do
        [[ -f $file ]] || fail "$file is not a file."
    done
    [[ ! -e $output && ! -L $output && $(realpath -m "$output") != /dev/* ]] ||
        fail "$output exists or is a device; expected the name of a new file. Write that with Raspberry Pi Imager."
    [[ -d $(dirname "$output") ]] || fail "There is no folder $(dirname "$output")."
    [[ ! $model ]] || grep -qa overfly-model <(head -c 32 "$model") ||
        fail "$model is not a model. Make one with \`overfly train\`."
    grep -q '^role = "aircraft"' "$keys" || fail "$keys is not an aircraft's key. Make one with \`overfly pair\`."
    [[ ! $ssh_key ]] || { grep -qE '^(ssh|ecdsa|sk)-' "$ssh_key" && ! grep -q PRIVATE "$ssh_key"; } ||
        fail "$ssh_key is not a public SSH key; expected a file such as ~/.ssh/id_ed25519.pub."
    [[ $hostname =~ ^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$ ]] ||
        fail "The hostname is $hostname; expected small letters, digits and hyphens."
    [[ ! $wheelhouse || -d $wheelhouse ]] || fail "There is no folder $wheelhouse."
    [[ $hotspot$wifi ]] || return 0
    [[ ! $hotspot || ! $wifi ]] || fail "Give --hotspot or --wifi, not both."
    (($(printf %s "$hotspot$wifi" | wc -c) <= 32)) || fail "A Wi-Fi name has at most 32 bytes."
    country=${country^^}
    [[ $country =~ ^[A-Z]{2}$ ]] || fail "Wi-Fi needs --country with a two-letter code, such as GB."
    if [[ $hotspot ]]; then
        password=$(head -c 10 /dev/urandom | base32 | tr '[:upper:]' '[:lower:]')
    else
        IFS= read -rsp "Password of $wifi: " password || true
        password=${password%$'\r'}
        [[ $password =~ ^[[:print:]]{8,63}$ ]] || fail "A Wi-Fi password has 8 to 63 characters."
    fi
}

copy_image() {
    say "Copying $stock"
    install -m 600 /dev/null "$image"  # it will hold the aircraft's secret key
    if [[ ${stock,,} == *.xz ]]; then xz -dc "$stock"; else cat "$stock"; fi |
        dd of="$image" bs=1M iflag=fullblock conv=sparse status=none
    local table
    table=$(sfdisk -ql -o Start,Id "$image" 2>/dev/null | tail -n +2 | xargs) || true
    [[ $table =~ ^([0-9]+)\ c\ ([0-9]+)\ 83$ ]] ||
        fail "$stock lacks Raspberry Pi OS's FAT and Linux partitions; expected its .img or .img.xz."
    boot_at=$((BASH_REMATCH[1] * 512)) root_at=$((BASH_REMATCH[2] * 512))
    truncate -s +${ROOM_MB}M "$image"
    echo ', +' | sfdisk -q --no-reread --no-tell-kernel -N 2 "$image"
    # The Linux partition is worked on as a file of its own.
    dd if="$image" of="$work/root.img" bs=1M skip="$root_at" iflag=skip_bytes conv=sparse status=none
    e2fsck -fp "$work/root.img" >/dev/null || (($? == 1)) || fail "$stock is damaged. Download it again."
    resize2fs "$work/root.img" >/dev/null 2>&1
}

open_image() {
    mkdir "$root" "$work/boot"
    mount -o loop "$work/root.img" "$root"
    mcopy -snm -i "$image@@$boot_at" :: "$work/boot"
    suite=$(sed -n 's/^VERSION_CODENAME=//p' "$root/usr/lib/os-release")
    [[ -e $root/usr/lib/aarch64-linux-gnu && -e $deploy/constraints-$suite.txt && -d $root/boot/firmware ]] ||
        fail "$stock is not 64-bit Raspberry Pi OS, bookworm or trixie. Download the Lite (64-bit) image."
    mount --bind "$work/boot" "$root/boot/firmware"
}

install_overfly() {
    if [[ ! $wheelhouse ]]; then
        say "Downloading the wheels"
        "$deploy/wheelhouse.sh" "$suite" "${wheelhouse:=$work/wheels}"
    fi
    mount -t tmpfs tmpfs "$root/mnt"
    mkdir "$root/mnt/deploy" "$root/mnt/wheels"
    mount --bind -o ro "$deploy" "$root/mnt/deploy"
    mount --bind -o ro "$wheelhouse" "$root/mnt/wheels"
    say "Installing. Under emulation this takes some minutes."
    inside "$root" /mnt/deploy/install.sh --wheelhouse /mnt/wheels
    local folder=$work/boot/overfly
    [[ ! $model ]] || cp "$model" "$folder/model.ofm"
    cp "$keys" "$folder/aircraft.key"
    cp "$config" "$folder/overfly.toml"
    [[ ! $calibration ]] || cp "$calibration" "$folder/"
    inside "$root" /opt/overfly/current/bin/python -I -m overfly.onboard.daemon.boot_import /boot/firmware/overfly /var/lib/overfly ||
        fail "The card would not fly, for the reason above."
    [[ ! $ssh_key ]] || cp "$ssh_key" "$root/mnt/ssh.pub"
    inside "$root" /mnt/deploy/board.sh "$hostname" "$country" ${ssh_key:+/mnt/ssh.pub}
    sed -i "s/^127\.0\.1\.1\s.*/127.0.1.1\t$hostname/" "$root/etc/hosts"
}

add_wifi() {
    local mode=infrastructure method=auto ciphers='' name escaped=${password//\\/\\\\}
    # The Wi-Fi chip of the smaller Pis cannot protect management frames, and then makes no secured network.
    [[ ! $hotspot ]] || mode=ap method=shared ciphers=$'pmf=1\npairwise=ccmp\ngroup=ccmp\n'
    name=$(printf %s "$hotspot$wifi" | od -An -v -tu1 | xargs printf '%s;')  # as bytes, which need no escapes
    install -D -m 600 /dev/stdin "$root/etc/NetworkManager/system-connections/overfly.nmconnection" <<EOF
[connection]
id=overfly
type=wifi
autoconnect-retries=0

[wifi]
mode=$mode
ssid=$name
powersave=2

[wifi-security]
key-mgmt=wpa-psk
proto=rsn
${ciphers}psk=${escaped// /\\s}

[ipv4]
method=$method
EOF
}

close_image() {
    umount -R "$root"
    truncate -s "$root_at" "$image"
    dd if="$work/root.img" of="$image" bs=1M seek="$root_at" oflag=seek_bytes conv=sparse status=none
    mcopy -smo -i "$image@@$boot_at" "$work/boot"/* ::
    [[ ! ${SUDO_UID:-} ]] || chown "$SUDO_UID:$SUDO_GID" "$image"
    sync "$image"
    mv -nT "$image" "$output"
}

clean_up() {
    if mountpoint -q "$root"; then umount -Rl "$root"; fi
    rm -rf --one-file-system "$work"
}

read_options "$@"
check_options
((EUID == 0)) || fail "This needs root. Run it with sudo."
need_packages e2fsprogs mtools fdisk xz-utils
[[ $wheelhouse ]] || need_packages python3-venv
need_emulator
umask 022
work=$(mktemp -d -p "$(dirname "$(realpath -m "$output")")" .overfly-card.XXXXXX)
[[ $work != *@@* ]] || { rmdir "$work"; fail "The disk tools cannot work in a folder with @@ in its path."; }
image=$work/card.img root=$work/root
trap clean_up EXIT
copy_image
open_image
install_overfly
[[ ! $password ]] || add_wifi
close_image
say "Done. The image holds the aircraft's secret key: do not share it."
printf '%s\n' "$output"
[[ ! $hotspot ]] || printf 'Wi-Fi %s, password %s, aircraft at tcp://10.42.0.1:5555\n' "$hotspot" "$password"
