#!/usr/bin/env bash
# Sets up Raspberry Pi OS to fly with no screen. card.sh runs it inside the image.
#
#   board.sh HOSTNAME WIFI_COUNTRY [SSH_KEY]
set -euo pipefail
hostname=$1 country=$2 ssh_key=${3:-}
boot=/boot/firmware

echo "$hostname" >/etc/hostname

# Pins 8 and 10 become /dev/ttyAMA0 on every model, with no console on them.
sed -Ei 's/console=(serial0|ttyAMA0),[0-9]+ ?//g' $boot/cmdline.txt
grep -q '^# Overfly' $boot/config.txt || cat >>$boot/config.txt <<'EOF'

# Overfly: the autopilot's serial port
[pi5]
dtparam=uart0=on
[all]
enable_uart=1
dtoverlay=disable-bt
EOF
# The first-boot dialogue would let anyone with a keyboard make an account.
systemctl mask --quiet hciuart.service userconfig.service

if [[ $country ]]; then
    if command -v raspi-config >/dev/null; then raspi-config nonint do_wifi_country "$country"; fi
    install -D -m 644 <(printf '[main]\nWirelessEnabled=true\n') /var/lib/NetworkManager/NetworkManager.state
fi

if [[ $ssh_key ]]; then
    id pilot >/dev/null 2>&1 || useradd --create-home --shell /bin/bash --password '*' --groups overfly,adm pilot
    install -d -o pilot -g pilot -m 700 ~pilot/.ssh
    install -o pilot -g pilot -m 600 "$ssh_key" ~pilot/.ssh/authorized_keys
    install -D -m 440 <(echo 'pilot ALL=(ALL) NOPASSWD: ALL') /etc/sudoers.d/overfly
    install -D -m 644 <(echo 'PasswordAuthentication no') /etc/ssh/sshd_config.d/00-overfly.conf
    rm -f /etc/ssh/sshd_config.d/rename_user.conf  # a banner that says no user has been set up
    touch $boot/ssh  # the first boot turns the server on, and makes its host keys
fi
