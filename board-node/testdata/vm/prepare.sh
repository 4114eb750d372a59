#!/bin/sh
# Makes the kernel, initramfs and disk of a virtual RISC-V board in the folder $1. Run it as root.
# Packages are unpacked but not configured, which needs no emulation: the few files that their
# scripts would write are written below.
set -eu

out=$1
root=$out/root
packages=base-files,base-passwd,bash,dash,coreutils,findutils,grep,sed,mawk,tar,gzip,hostname,libc-bin
packages=$packages,util-linux,mount,procps,busybox-static,linux-image-riscv64,git,ca-certificates
packages=$packages,systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,libpam-modules,openssh-server
packages=$packages,podman,crun,uidmap,passt,catatonit

mkdir -p "$out"
if [ ! -e "$out/unpacked" ]; then
	rm -rf "$root"
	# shellcheck disable=SC2086 # An unset mirror leaves the choice to mmdebstrap.
	mmdebstrap --variant=extract --arch=riscv64 --include="$packages" \
		--setup-hook='for d in bin sbin lib; do mkdir -p "$1/usr/$d"; ln -s "usr/$d" "$1/$d"; done' \
		trixie "$root" ${PORTYARD_DEBIAN_MIRROR:-}
	touch "$out/unpacked"
fi

put() {
	mkdir -p "$root$(dirname "$1")"
	cat >"$root$1"
}

{
	cat "$root/usr/share/base-passwd/passwd.master"
	echo 'sshd:*:101:65534::/run/sshd:/usr/sbin/nologin'
	echo 'messagebus:*:102:102::/nonexistent:/usr/sbin/nologin'
	echo 'porter:*:1000:1000::/home/porter:/bin/bash'
} | put /etc/passwd
{
	cat "$root/usr/share/base-passwd/group.master"
	echo 'messagebus:*:102:'
	echo 'porter:*:1000:'
} | put /etc/group
echo 'porter:100000:65536' | put /etc/subuid
echo 'porter:100000:65536' | put /etc/subgid
echo 'virtual-board' | put /etc/hostname
echo '127.0.0.1 localhost virtual-board' | put /etc/hosts
echo 'nameserver 10.0.2.3' | put /etc/resolv.conf
od -An -N16 -tx1 /dev/urandom | tr -d ' ' | put /etc/machine-id
printf '%s: files\n' passwd group shadow hosts | put /etc/nsswitch.conf
cat "$root"/usr/share/ca-certificates/mozilla/*.crt | put /etc/ssl/certs/ca-certificates.crt
ln -sf mawk "$root/usr/bin/awk"
install -d -o 1000 -g 1000 -m 700 "$root/home/porter"

# Logins are by key alone. PAM is there to start the user's service manager.
echo 'auth required pam_permit.so' | put /etc/pam.d/common-auth
echo 'account required pam_permit.so' | put /etc/pam.d/common-account
echo 'password required pam_deny.so' | put /etc/pam.d/common-password
echo 'session required pam_permit.so' | put /etc/pam.d/common-session-noninteractive
printf 'session required pam_permit.so\nsession optional pam_systemd.so\n' | put /etc/pam.d/common-session
printf '@include common-%s\n' auth account session | put /etc/pam.d/sshd
put /etc/ssh/sshd_config <<'END'
HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/authorized_keys
AuthenticationMethods publickey
UsePAM yes
Subsystem sftp internal-sftp
END
put /var/lib/systemd/linger/porter </dev/null
put /etc/systemd/system/board-sshd.service <<'END'
[Service]
RuntimeDirectory=sshd
ExecStart=/usr/sbin/sshd -D -e
KillMode=process
END
mkdir -p "$root/etc/systemd/system/multi-user.target.wants"
ln -sf ../board-sshd.service "$root/etc/systemd/system/multi-user.target.wants/"
for unit in getty.target serial-getty@ttyS0.service systemd-firstboot.service systemd-hwdb-update.service; do
	ln -sf /dev/null "$root/etc/systemd/system/$unit"
done

for key in host_key user_key; do
	[ -e "$out/$key" ] || ssh-keygen -q -t ed25519 -N '' -C virtual-board -f "$out/$key"
done
install -m 600 "$out/host_key" "$root/etc/ssh/host_key"
install -m 644 "$out/user_key.pub" "$root/etc/ssh/authorized_keys"

# The initramfs loads every module that the board needs, so that the disk needs no udev.
release=$(ls "$root/usr/lib/modules")
cp "$root/boot/vmlinu"?"-$release" "$out/kernel"
depmod -b "$root" "$release"
initramfs=$out/initramfs.d
rm -rf "$initramfs"
mkdir -p "$initramfs/bin" "$initramfs/dev" "$initramfs/disk" "$initramfs/modules"
cp "$root/usr/bin/busybox" "$initramfs/bin/"
modprobe -d "$root" -S "$release" --show-depends -a virtio_mmio virtio_blk virtio_net crc32c_generic ext4 overlay tun |
	awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", ++n, $2 }' |
	while read -r order module; do xz -dc "$module" >"$initramfs/modules/$order.ko"; done
cat >"$initramfs/init" <<'END'
#!/bin/busybox sh
busybox mount -t devtmpfs dev /dev
for module in /modules/*.ko; do busybox insmod "$module"; done
busybox ip link set eth0 up
busybox ip address add 10.0.2.15/24 dev eth0
busybox ip route add default via 10.0.2.2
busybox chmod 666 /dev/net/tun
until busybox mount -t ext4 -o noatime /dev/vda /disk; do busybox sleep 1; done
busybox mount -o move /dev /disk/dev
exec busybox switch_root /disk /usr/lib/systemd/systemd
END
chmod +x "$initramfs/init"
(cd "$initramfs" && find . | cpio --quiet -o -H newc) >"$out/initramfs"

rm -f "$out/disk.new"
mke2fs -q -t ext4 -d "$root" "$out/disk.new" 32G
mv "$out/disk.new" "$out/disk"
