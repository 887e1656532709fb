#!/bin/sh
# Installs this image's OS on the node at /host. As on Elemental, it is in force from the next boot.
set -eu
image=${1:?Name the image, as in: upgrader IMAGE}
next=/host/var/lib/next-boot

[ -d /host/etc/elemental ] || { echo "upgrader: the node's root is not mounted at /host" >&2; exit 1; }
rm -rf $next $next.partial
mkdir -p $next.partial/etc/elemental
cp /etc/os-release $next.partial/etc/
printf 'sourceOS:\n  uri: oci://%s\n' "$image" >$next.partial/etc/elemental/deployment.yaml
mv $next.partial $next
echo "Installed $image for the next boot."
