#!/bin/sh
# Gives the node at /host this image's version of each Kubernetes program that it has, and reboots it.
set -eu
programs=/host/usr/local/bin
# It goes with the reboot, so an attempt that ended before that is not taken for done.
unfinished=/host/run/kubernetes-upgrade

[ -e $programs/kubelet ] || { echo "The node's root is not mounted at /host." >&2; exit 1; }
wanted=$(/opt/kubernetes/kubelet --version)
if [ ! -e $unfinished ] && [ "$($programs/kubelet --version)" = "$wanted" ]; then
    echo "The node runs $wanted."
    exit 0
fi

: >$unfinished
for new in /opt/kubernetes/*; do
    old=$programs/${new##*/}
    if [ -e "$old" ]; then
        cp "$new" "$old.new"
        mv "$old.new" "$old"
    fi
done
echo "Installed $wanted. Rebooting."
chroot /host reboot
sleep 120
echo "The node has not rebooted." >&2
exit 1
