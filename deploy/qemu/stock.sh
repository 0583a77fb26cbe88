#!/usr/bin/env bash
# Builds a stand-in for Raspberry Pi OS Lite, for tests only: Debian trixie with the same two partitions, and
# with virtual cameras. Leaves stock.img, vmlinuz and initrd.img in the cache.
set -euo pipefail
# shellcheck source=deploy/common.sh
source "$(dirname "$0")/../common.sh"
need_packages e2fsprogs mtools fdisk apt-utils systemd
need_emulator
need_base
root=$cache/stock

if [[ ! -e $root/.installed ]]; then
    say "Installing the kernel, systemd and libcamera"
    rm -rf "$root"
    mkdir -p "$root"
    tar -C "$root" -xpf "$cache/base.tar"
    echo 'deb http://deb.debian.org/debian trixie-backports main' >>"$root/etc/apt/sources.list"
    mkdir -p "$root/etc/initramfs-tools/conf.d"
    printf 'MODULES=list\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\n' >"$root/etc/initramfs-tools/conf.d/small"
    printf 'force-unsafe-io\npath-exclude=/usr/share/doc/*\n' >"$root/etc/dpkg/dpkg.cfg.d/quick"
    inside "$root" bash -euc '
        apt-get update -qq -o Acquire::Languages=none
        apt-get install -qq --no-install-recommends systemd-sysv udev kmod e2fsprogs initramfs-tools \
            passwd python3-numpy python3-prctl libarchive13t64
        printf "virtio_pci\nvirtio_blk\next4\n" >>/etc/initramfs-tools/modules
        apt-get install -qq --no-install-recommends linux-image-arm64
        apt-get install -qq --no-install-recommends -t trixie-backports python3-libcamera
        apt-get clean' >&2
    touch "$root/.installed"
fi

# Debian has no picamera2, so PyPI's is packed under the name that Raspberry Pi OS gives it. The installer
# then gets it from apt, as on a Pi.
say "Packing picamera2"
package=$cache/picamera2 archive=$root/srv/archive
modules=$package/usr/lib/python3/dist-packages
rm -rf "$package" "$archive"
mkdir -p "$package/DEBIAN" "$archive"
uv pip install --quiet --target "$modules" --python-version 3.13 --python-platform aarch64-manylinux_2_36 \
    --excludes <(printf '%s\n' numpy python-prctl openexr av pillow pidng) picamera2==0.3.38
uv pip install --quiet --target "$modules" --no-deps pidng==4.0.9  # only its Python is imported
cp "$deploy/qemu/virtual_camera.py" "$modules/picamera2/"
echo 'from . import virtual_camera' >>"$modules/picamera2/__init__.py"
echo 'from unittest.mock import MagicMock; PixelFormats = MagicMock()  # there is no screen' >"$modules/kms.py"
printf '%s\n' 'Package: python3-picamera2' 'Version: 0.3.38' 'Architecture: arm64' 'Maintainer: Overfly' \
    'Depends: python3-libcamera, python3-numpy, python3-prctl' 'Description: for tests' >"$package/DEBIAN/control"
dpkg-deb -Znone --build "$package" "$archive/picamera2.deb" >/dev/null
(cd "$archive" && apt-ftparchive packages . >Packages)
echo 'deb [trusted=yes] file:/srv/archive ./' >"$root/etc/apt/sources.list"

say "Adding the virtual cameras"
put() { install -D -m 644 /dev/stdin "$root$1"; }
mkdir -p "$root/srv/frames"
(cd "$project" && uv run --no-sync python -c 'import sys, cv2; from tests.support.models import scene
cv2.imwrite(sys.argv[1], scene(640, 480, water=(160, 128, 480, 352)))' "$root/srv/frames/0.jpg")
put /usr/share/libcamera/pipeline/virtual/virtual.yaml <<'EOF'
"Virtual0":
  supported_formats:
  - width: 640
    height: 480
    frame_rates: [1, 30]
  frames:
    path: "/srv/frames"
  model: "virtual"
EOF
put /etc/udev/rules.d/99-udmabuf.rules <<<'KERNEL=="udmabuf", GROUP="video", MODE="0660"'
put /etc/modules-load.d/vivid.conf <<<vivid
put /etc/modprobe.d/vivid.conf <<<'options vivid node_types=0x1 num_inputs=1 input_types=0'
put /etc/systemd/network/wired.network <<<$'[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24'
put /etc/fstab <<<$'/dev/vda2 / ext4 defaults,noatime 0 1\n/dev/vda1 /boot/firmware vfat defaults 0 0'
put /etc/hosts <<<$'127.0.0.1\tlocalhost\n127.0.1.1\traspberrypi'
systemctl --quiet --root "$root" enable systemd-networkd.service
systemctl --quiet --root "$root" mask {serial-,}getty@.service getty-static.service e2scrub_reap.service \
    systemd-networkd-wait-online.service ldconfig.service
mkdir -p "$root/boot/firmware"

say "Writing the image"
image=$cache/stock.new.img
rm -f "$image"
truncate -s 1600M "$image"
printf '8192,256M,c\n532480,,L\n' | sfdisk -q "$image"
mformat -i "$image@@4M" -T 524288 -F ::
mcopy -i "$image@@4M" - ::cmdline.txt <<<'console=serial0,115200 console=tty1 root=/dev/vda2 rootwait'
mcopy -i "$image@@4M" - ::config.txt <<<'camera_auto_detect=1'
mke2fs -qF -t ext4 -E offset=$((532480 * 512)) -d "$root" "$image" 1340M
cp "$root"/boot/vmlinuz-* "$cache/vmlinuz"
cp "$root"/boot/initrd.img-* "$cache/initrd.img"
mv "$image" "$cache/stock.img"
