#!/bin/sh
# Process 1 of a node. When it ends, so does every process on the node.
set -eu
cd /
umount -n --lazy /mnt
mount --make-rshared /
hostname -F /etc/hostname
trap 'exit 0' TERM

# An upgrade of the OS leaves its files here.
if [ -d /var/lib/next-boot ]; then
    cp -R /var/lib/next-boot/. /
    rm -r /var/lib/next-boot
fi

# The network outlasts a power-off, and so does the link of a pod that had a connection open.
for link in /sys/class/net/veth*; do
    ip link delete "${link##*/}" 2>/dev/null || true
done

# service NAME ARGUMENT...: like an init system, it restarts what stops, but not for ever.
service() {
    for _ in 1 2 3 4 5; do
        "$@" >>"/var/log/$1.log" 2>&1 || sleep 1
    done
    echo "$1 keeps stopping: $(tail -n 1 "/var/log/$1.log")"
    kill 1
}

service containerd --config=/etc/containerd/config.toml &

# The kubeconfig arrives when the API server answers. An earlier start would only earn a backoff.
kubeconfig=/var/lib/kubelet/kubeconfig
timeout 600 sh -c "until [ -e $kubeconfig ]; do sleep 0.1; done"
. /etc/default/kubernetes
service kubelet --kubeconfig=$kubeconfig $KUBELET_FLAGS &
service kube-proxy --kubeconfig=$kubeconfig $PROXY_FLAGS &
wait
