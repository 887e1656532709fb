"""What the masters would say of sub-domains at rest."""

import msgspec
from msgspec.structs import replace

from underway.api import (
    EngineSpec,
    Home,
    Metadata,
    Process,
    Record,
    Subdomain,
    SubdomainStatus,
    TopologySpec,
    names,
)
from underway.cli.planning import plan_topology
from underway.clusters.link.messages import EngineReport, NodeOffer, Offer, Probe
from underway.drivers import CLOSED, EngineState, Posture, Stamp, all_drivers
from underway.masters.topology import Outlook, subdomain_specs

OLD, NEW = "valkey/valkey:9.0.3", "valkey/valkey:9.1.0"
NODES = "n1", "n2", "n3"


def entry(name="s1", image=OLD, **settings):
    return {"name": name, "driver": "valkey", "image": image, "spare": "never", **settings}


def topology(*entries):
    return msgspec.convert({"operatorVersion": "1", "subdomains": entries}, TopologySpec)


def outlook(*entries, homes=("hub",) * 3, down=(), away=(), annotations=None):
    """Engine n is on node n. The first is active, and the second its partner."""
    subdomains, reports = [], {}
    for name, spec in subdomain_specs(topology(*entries)).items():
        members = tuple(f"{name}-e{n + 1}" for n in range(spec.engines))
        record = Record(
            identity="a",
            revision=9,
            epoch=1,
            stamped_epoch=1,
            phase="Serving",
            durability=spec.without_a_standby,
            barrier="sealed" if spec.driver == "valkey" and spec.durability != "async" else "off",
            members=members,
            homes=tuple(Home(engine=e, cluster=c, landed=True) for e, c in zip(members, homes, strict=False)),
            active=Process(engine=members[0], incarnation="i"),
            partner=Process(engine=members[1], incarnation="i") if members[1:] else None,
            data_format=all_drivers()[spec.driver].data_format(spec.image),
        )
        metadata = Metadata(
            name=name, generation=1, labels=names.subdomain_labels(name), annotations=annotations or {}
        )
        status = SubdomainStatus(record=record, last_unprotected_seconds=9)
        subdomains.append(Subdomain(metadata=metadata, spec=spec, status=status))
        reports[name] = tuple(_report(name, spec, n, each, each in down) for n, each in enumerate(members))
    clusters = {"hub", *homes}
    room = {"pods": 5000, "memory": 1e12, "cpu": 64}
    offer = Offer(
        nodes=tuple(NodeOffer(name=each, labels={}, free=room) for each in NODES), takes_spares=True
    )

    def volumes(cluster):
        return tuple(
            at.engine for each in subdomains for at in each.status.record.homes if at.cluster == cluster
        )

    return Outlook(
        version="1",
        subdomains=tuple(subdomains),
        reports=reports,
        fates=dict.fromkeys(clusters, "staying"),
        connected=tuple(clusters - set(away)),
        offers={each: replace(offer, volumes=volumes(each)) for each in sorted(clusters - set(away))},
        closed=dict.fromkeys(away, "its agent is not connected"),
    )


def _report(subdomain, spec, place, engine, down):
    state = EngineState(
        incarnation="i",
        posture=CLOSED,
        history="h",
        position=7,
        stamp=Stamp("a", 1),
        blank=False,
        knows_routers=True,
        accounts="taken",
    )
    sealed = spec.driver == "valkey" and spec.durability != "async"
    state = replace(state, posture=Posture("following" if place else "open", sealed=sealed))
    settings = {key: getattr(spec, key) for key in ("driver", "image", "config", "storage", "resources")}
    return EngineReport(
        engine=engine,
        spec=EngineSpec(subdomain=subdomain, **settings),
        phase="Running",
        current_agent=True,
        tls=True,
        node=NODES[place],
        data_size=3 << 29,
        storage_class=spec.storage.class_name or "local",
        probe=Probe(0.1, 9, None if down else state, "it does not answer" * down),
    )


def planned(before, *entries, **more):
    return plan_topology(before, topology(*entries), all_drivers(), **more)


def gist(plan):
    return ", ".join(f"{step.action} {step.subject.removeprefix('s1-')}" for step in plan.steps)


def amid(before, reports, **record):
    """With those changes to the reports and the record of its one sub-domain."""
    (subdomain,) = before.subdomains
    status = replace(subdomain.status, record=replace(subdomain.status.record, **record))
    changed = tuple(replace(each, **reports.get(each.engine, {})) for each in before.reports[subdomain.name])
    return replace(before, subdomains=(replace(subdomain, status=status),), reports={subdomain.name: changed})
