"""Small manifests."""

import yaml

CORE = """\
schema: v0
metadata:
  name: base
  version: 1.10
  creationDate: 2026-03-01
components:
  operatingSystem:
    image:
      base: images.test/os:6.10
      iso: images.test/iso:6.10
  kubernetes:
    version: v1.34.3+rke2r1
    image: images.test/rke2:1.34
  helm:
    charts:
      - chart: balancer
        version: 1.10
        namespace: network
        repository: main
        values:
          replicas: 2
        dependsOn:
          - name: crds
            type: helm
      - chart: crds
        version: 2.0.0+up1
        repository: packed
    repositories:
      - name: main
        url: https://charts.test/main
      - name: packed
        url: oci://images.test/charts/
"""


def solution(*charts, core="images.test/core:1", **helm):
    return yaml.safe_dump(
        {"corePlatform": {"image": core}, "components": {"helm": {"charts": charts} | helm}}
    )


def chart(name, *after, **fields):
    return {"chart": name, "version": "1.0.0", "dependsOn": after} | fields


def edited(old, new):
    assert CORE.count(old) == 1
    return CORE.replace(old, new)
