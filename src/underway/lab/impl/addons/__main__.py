"""This process runs in the gateway's namespace, and gives a cluster DNS, volumes and load balancers."""

import logging
import socket
import sys
import threading
from pathlib import Path

from underway.lab.impl.addons import balancers, dns
from underway.lab.impl.addons.volumes import CLAIMS, VOLUMES, Provisioner
from underway.lab.impl.api import Api, Mirror
from underway.lab.impl.daemon import start_essential


def main(gateway: str, exposed_prefix: str, pki: Path, cluster_folder: Path) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    api = Api(gateway, pki)
    listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    listener.bind((gateway, 53))
    storage_changed, services_changed = threading.Event(), threading.Event()
    services = Mirror(api, "/api/v1/services", services_changed.set)
    slices = Mirror(api, "/apis/discovery.k8s.io/v1/endpointslices")
    claims = Mirror(api, CLAIMS, storage_changed.set)
    volumes = Mirror(api, VOLUMES, storage_changed.set)
    for mirror in (services, slices, claims, volumes):
        start_essential(mirror.follow)
    start_essential(lambda: dns.serve(listener, services, slices))
    start_essential(lambda: balancers.serve(api, exposed_prefix, services, services_changed))
    provisioner = Provisioner(api, cluster_folder)
    provisioner.create_storage_classes()
    provisioner.serve(claims, volumes, storage_changed)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]))
