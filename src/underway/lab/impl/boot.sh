#!/bin/sh
# Assembles a node's root file system, and hands over to its init. Runs as process 1 of the node's
# namespaces, in the node's folder. Arguments: pairs of a cgroup mount point and the node's cgroup in it.
set -eu

mount -n -t overlay -o lowerdir=kubernetes:system,upperdir=changes,workdir=work overlay root
# containerd's own overlays cannot stand on an overlay.
mount -n --bind var root/var
for disk in disks/*; do
    [ ! -e "$disk" ] || mount -n -t ext4 -o loop "$disk" "root/var/lib/volumes/${disk#disks/}"
done
cd root
mount -n -t proc proc proc
mount -n -t sysfs -o ro sysfs sys
mount -n -t tmpfs -o mode=755 tmpfs run
mount -n -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
while [ $# -gt 0 ]; do
    mkdir -p ".$1"
    mount -n --bind "$2" ".$1"
    shift 2
done

mount -n -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/
mkdir dev/pts dev/shm
mount -n -t devpts -o newinstance,ptmxmode=0666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s null dev/kmsg

# Kernel settings belong to the whole machine, except those of the node's network.
mount -n --bind proc/sys proc/sys
mount -n --bind proc/sys/net proc/sys/net
mount -n -o remount,bind,ro proc/sys
pretend() {
    file=run/sysctl/$1
    mkdir -p "${file%/*}"
    echo "$2" >"$file"
    mount -n --bind "$file" "proc/sys/$1"
}
# The kubelet refuses to run unless it reads these values.
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000
pretend kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"

pivot_root . mnt
exec /usr/sbin/init
