#!/bin/sh
# Boots a spare machine, as PID 1 of new namespaces: this machine's files under an overlay, with
# systemd, its journal and sshd. Nothing that it writes is seen outside.
# $1 is its host name, and $2 a folder with its host key and the key of its users.
set -eu
hostname "$1"
keys=$2
layers=$keys/layers-$1
mkdir -p "$layers"
mount -t tmpfs tmpfs "$layers"
mkdir "$layers/upper" "$layers/work" "$layers/root"
mount -t overlay overlay -o "lowerdir=/,upperdir=$layers/upper,workdir=$layers/work" "$layers/root"
cd "$layers/root"

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t tmpfs -o mode=755 tmpfs sys
mkdir -p sys/fs/cgroup
mount -t cgroup2 cgroup2 sys/fs/cgroup
for empty in dev run etc/systemd/system; do
    mount -t tmpfs -o mode=755 tmpfs $empty
done
for device in null zero full random urandom tty; do
    cp -a /dev/$device dev/
done
mkdir run/sshd run/keys
cp "$keys/host" "$keys/user.pub" run/keys/
chmod 644 run/keys/user.pub
rm -f etc/hostname etc/resolv.conf etc/hosts
printf '127.0.0.1 localhost %s\n' "$1" >etc/hosts
echo 'hosts: files' >etc/nsswitch.conf
systemd-id128 new >etc/machine-id

# Only these units exist, so that it starts none of this machine's services.
cd etc/systemd/system
for target in sysinit basic network-online shutdown; do
    echo '[Unit]' >$target.target
done
printf '[Unit]\nWants=sshd.service systemd-journald.service\n' >multi-user.target
cp /lib/systemd/system/systemd-journald.socket .
cat >systemd-journald.service <<END
[Unit]
Requires=systemd-journald.socket
After=systemd-journald.socket
[Service]
Type=notify
StandardOutput=null
ExecStart=/lib/systemd/systemd-journald
END
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n' >../journald.conf
cat >sshd.service <<END
[Unit]
After=systemd-journald.service
[Service]
ExecStart=/usr/sbin/sshd -D -e -f /dev/null -h /run/keys/host -o AuthorizedKeysFile=/run/keys/user.pub -o UsePAM=no
END

cd "$layers/root"
mkdir outside
pivot_root . outside
umount --lazy /outside
usermod --password '*' root
useradd --create-home --password '*' ann
useradd --create-home --password '*' bob
printf 'ann ALL=(ALL) NOPASSWD: ALL\nbob ALL=(ALL) ALL\n' >/etc/sudoers
exec setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio,-syslog env -i container=test \
    SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/nonexistent \
    /lib/systemd/systemd --unit=multi-user.target --log-target=journal
