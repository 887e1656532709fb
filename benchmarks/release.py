"""Our own time between nodes: from one being upgraded and Ready, until the next is admitted to its Plan.

There is no sub-domain, so that no wait for replication is counted.
"""

import itertools

from benchmarks.stage import spread
from tests.support.releases import RIGHTS, NodeWitness, release, upgradable_site


def gaps_ms(witness):
    turns = sorted(witness.admitted, key=witness.admitted.get)
    return [1000 * (witness.admitted[b] - witness.finished[a]) for a, b in itertools.pairwise(turns)]


def main():
    gaps = []
    with upgradable_site() as site, site.lab.entered():
        site.deploy(values=RIGHTS)
        for version in "2", "3":
            with NodeWitness(site) as witness:
                release(site, version, os_tag=version)
                site.underway("release wait", "--timeout=390")
            gaps += gaps_ms(witness)
    print(f"Between nodes: {spread(gaps)}, n={len(gaps)}")


if __name__ == "__main__":
    main()
