"""Values files, and what `underway validate` and Helm must both make of them."""

import json

import yaml

ENTRY = "topology.subdomains[0]"


def one(*lines, name="s1", driver="valkey", image="valkey:9"):
    fields = [f"name: {name}", f"driver: {driver}", f"image: {image}", *lines]
    return "topology:\n  subdomains:\n    - " + "\n      ".join(fields) + "\n"


def many(names):
    entries = (f"    - {{name: {name}, driver: valkey, image: 'valkey:9'}}\n" for name in names)
    return "topology:\n  subdomains:\n" + "".join(entries)


def entry(**fields):
    return {"name": "s1", "driver": "valkey", "image": "valkey:9"} | fields


def component(name="a", main=True, spec=None, container=None, metadata=None, **fields):
    pod = {"containers": [{"name": "c"} | (container or {})]} | (spec or {})
    template = {"spec": pod} | ({"metadata": metadata} if metadata else {})
    return {"name": name, "main": main, "template": template} | fields


def custom(*components, **fields):
    return {"port": 7000, "controlPort": 7001, "selfFenceSeconds": 0, "components": list(components)} | fields


def own(*components, lines=(), **fields):
    return one(f"custom: {json.dumps(custom(*components, **fields))}", *lines, driver="custom")


def constrained(*constraints):
    return one("constraints:", *(f"  - {each}" for each in constraints))


CONSTRAINT = f"{ENTRY}.constraints[0]"
COMPONENTS = f"{ENTRY}.custom.components"
TEMPLATE = f"{COMPONENTS}[0].template"
WHOLE = component(
    container={"args": ["{{ . }}", "a\n---\n", "$(HOME)", "", "größe"], "ports": [{"containerPort": 7000}]},
    spec={"securityContext": {"runAsUser": 1000660000, "runAsNonRoot": True}, "tolerations": [], "os": {}},
)

TYPED = {
    "100": "100",
    "1_000": "1000",
    "0x1f": "31",
    "1e3": "1000",
    "08": "8",
    "0": "0",
    "-2": "-2",
    "0.00001": "0.00001",
    "1000000.5": "1000000.5",
    "10737418240": "10737418240",
    "true": "yes",
    "no": "no",
    "Off": "no",
    "y": "yes",
    "'true'": "true",
    "'010'": "010",
    "900 1": "900 1",
    "1:30": "1:30",
    "1:30.5": "1:30.5",
    "2024-01-01": "2024-01-01",
    "=": "=",
    "''": "",
    r'"a\n---\n\t\"<no value>\" {{ . }} größe 🙂 \u2028"': 'a\n---\n\t"<no value>" {{ . }} größe 🙂 \u2028',
}
"""A setting as it is typed, and as the engine gets it."""

POSTGRES = {"driver": "postgres", "image": "postgres:17"}

GOOD = {
    "a pool": (
        one("pool: {enabled: true, service: {type: NodePort, annotations: }}", **POSTGRES),
        [entry(pool={"enabled": True, "service": {"type": "NodePort"}}, **POSTGRES)],
    ),
    "an empty pool": (one("pool:", **POSTGRES), [entry(**POSTGRES)]),
    "a name that only a pool would need": (many(["s1", "s1-pool"]), [entry(), entry(name="s1-pool")]),
    "empty keys at the top": ("topology:\n  layout:\n  subdomains: []\nimage:\n  tag:\n", []),
    "empty keys": (one("config:", "storage:", "constraints:", "resources:", "  limits:"), [entry()]),
    "as Windows saves it": (
        "\ufeff---\n" + one("engines:\t3\t").replace("\n", "\r\n") + "---",
        [entry(engines=3)],
    ),
    "limits": (one("engines: 1", name="a" * 30), [entry(name="a" * 30, engines=1)]),
    "strict": (one("durability: strict"), [entry(durability="strict")]),
    "client TLS": (one("clientTls: true") + "router: {tlsSecret: clients}", [entry(clientTls=True)]),
    "routes": (one() + "routes: {enabled: true, env: {ROUTER_THREADS: 2}, service: }", [entry()]),
    "releases": (one() + "releases: {enabled: true, executors: true, helmImage: 'a/helm:4'}", [entry()]),
    "empty sections": (one() + "releases:\nroutes:\noperators:\nimagePullSecrets:\nbindings:", [entry()]),
    "empty pod keys": (
        one("pod:", "  tolerations:", "service:", "perCluster:") + "operators: {pod: {env: }, resources: }",
        [entry()],
    ),
    "pod": (
        one("pod: {securityContext: {runAsUser: 1000660000}, annotations: {a: '{{ . }} $(b)'}}"),
        [entry(pod={"securityContext": {"runAsUser": 1000660000}, "annotations": {"a": "{{ . }} $(b)"}})],
    ),
    "per cluster": (
        one("perCluster: {east: {storage: {className: gp3}, resources: {limits: {cpu: 2}}, pod: }}"),
        [
            entry(
                perCluster={"east": {"storage": {"className": "gp3"}, "resources": {"limits": {"cpu": "2"}}}}
            )
        ],
    ),
    "client TLS without a Secret": (one("clientTls: true"), [entry(clientTls=True)]),
    "no client TLS": (one("clientTls: false") + "router:", [entry(clientTls=False)]),
    "settings": (
        one("config:", *(f"  k{index}: {typed}" for index, typed in enumerate(TYPED))),
        [entry(config={f"k{index}": text for index, text in enumerate(TYPED.values())})],
    ),
    "quantities": (
        one("resources: {requests: {cpu: 0.5, memory: 1e9}, limits: {cpu: 2, example.com/card: 1}}"),
        [
            entry(
                resources={
                    "requests": {"cpu": "0.5", "memory": "1000000000"},
                    "limits": {"cpu": "2", "example.com/card": "1"},
                }
            )
        ],
    ),
    "constraints": (
        constrained(
            '["@cluster", GROUP_BY, 2]',
            "['@zone', MAX_PER, 2.0]",
            "[hostname, UNIQUE]",
            "[example.com/rack, CLUSTER]",
            "[rack, CLUSTER, '']",
            r"[rack, LIKE, '^r-\d{1,2}$']",
            "[kernel, IS, '6.10']",
        ),
        [
            entry(
                constraints=[
                    ["@cluster", "GROUP_BY", "2"],
                    ["@zone", "MAX_PER", "2"],
                    ["hostname", "UNIQUE"],
                    ["example.com/rack", "CLUSTER"],
                    ["rack", "CLUSTER", ""],
                    ["rack", "LIKE", r"^r-\d{1,2}$"],
                    ["kernel", "IS", "6.10"],
                ]
            )
        ],
    ),
    "anchors": (
        "topology: {subdomains: [&a {name: s1, driver: valkey, image: 'valkey:9'}, {<<: *a, name: s2}]}",
        [entry(), entry(name="s2")],
    ),
    "pod templates": (
        own(component("b" * 16, main=False), WHOLE),
        [entry(driver="custom", custom=custom(component("b" * 16, main=False), WHOLE))],
    ),
    "1000 sub-domains": (many(f"s{n}" for n in range(1000)), [entry(name=f"s{n}") for n in range(1000)]),
}
"""The file, and the sub-domains of the Topology that it gives."""

BULKY = {f"setting-{n}": "a" * 1000 for n in range(80)}
"""Written once, under an anchor, so that the file itself is small."""

BAD = {
    "a pool for Valkey": (one("pool: {enabled: true}"), f"{ENTRY}.pool.enabled", "only for PostgreSQL"),
    "a pool as a word": (one("pool: true", **POSTGRES), f"{ENTRY}.pool", ""),
    "a pool whose name is taken": (
        one("pool: {enabled: true}", **POSTGRES)
        + "    - {name: s1-pool, driver: valkey, image: 'valkey:9'}\n",
        f"{ENTRY}.pool",
        "needs the name s1-pool",
    ),
    "no time to drain": ("router: {drainSeconds: 0}", "router.drainSeconds", "5"),
    "unknown key": (one("engins: 2"), f"{ENTRY}.engins", "did you mean engines?"),
    "no sub-domains": ("topology:\n  subdomains:\n", "topology.subdomains", "say []"),
    "unknown key of a pod": (
        one("pod: {toleration: []}"),
        f"{ENTRY}.pod.toleration",
        "did you mean tolerations?",
    ),
    "our label on a pod": (
        one("pod: {labels: {underway.dev/engine: a}}"),
        f"{ENTRY}.pod.labels.underway.dev/engine",
        "itself",
    ),
    "unquoted label": (one("pod: {labels: {inject: false}}"), f"{ENTRY}.pod.labels.inject", "quote it"),
    "sidecar with no image": (
        one("pod: {sidecars: [{name: a}]}"),
        f"{ENTRY}.pod.sidecars[0].image",
        "needs a value",
    ),
    "unknown key at the top": ("subdomains: []", "subdomains", "unknown key"),
    "duplicate name": (many(["a", "b", "a"]), "topology.subdomains[2].name", "already the name of entry 0"),
    "long name": (one(name="a" * 31), f"{ENTRY}.name", "the limit is 30"),
    "name in capitals": (one(name="S1"), f"{ENTRY}.name", "form of a name"),
    "name that is a boolean": (one(name="no"), f"{ENTRY}.name", "quote it"),
    "name like a read Service": (one(name="s1-read"), f"{ENTRY}.name", "collide"),
    "name like ours": (one(name="underway-x"), f"{ENTRY}.name", "collide"),
    "name like an engine's": (one(name="s1-e2"), f"{ENTRY}.name", "collide"),
    "no image": ("topology: {subdomains: [{name: a, driver: valkey}]}", f"{ENTRY}.image", "needs a value"),
    "quoted client TLS": (one("clientTls: 'true'"), f"{ENTRY}.clientTls", "true or false"),
    "zero engines": (one("engines: 0"), f"{ENTRY}.engines", "at least 1"),
    "six engines": (one("engines: 6"), f"{ENTRY}.engines", "at most 5"),
    "quoted engines": (one("engines: '2'"), f"{ENTRY}.engines", "whole number, not '2'; drop the quotes"),
    "strict alone": (one("engines: 1", "durability: strict"), f"{ENTRY}.engines", "strict"),
    "unknown driver": (one(driver="redis"), f"{ENTRY}.driver", "not one of: custom, postgres, valkey"),
    "empty driver": (one(driver=""), f"{ENTRY}.driver", "not one of: custom, postgres, valkey"),
    "fence": (one("config: {min-replicas-to-write: 0}"), f"{ENTRY}.config.min-replicas-to-write", "fencing"),
    "fence in capitals": (one("config: {SlaveOf: x}"), f"{ENTRY}.config.SlaveOf", "fencing"),
    "empty setting": (one("config: {save: }"), f"{ENTRY}.config.save", "not nothing"),
    "list as a setting": (one("config: {save: [900, 1]}"), f"{ENTRY}.config.save", "expected text"),
    "inexact number": (
        one("config: {maxmemory: 18446744073709551615}"),
        f"{ENTRY}.config.maxmemory",
        "quote",
    ),
    "control character": (one(r'config: {logfile: "a\x7f"}'), f"{ENTRY}.config.logfile", "control character"),
    "size in GB": (one("storage: {size: 10GB}"), f"{ENTRY}.storage.size", "such as 512Mi"),
    "size and a line break": (one(r'storage: {size: "1Gi\n"}'), f"{ENTRY}.storage.size", "form"),
    "memory in mb": (one("resources: {limits: {memory: 1mb}}"), f"{ENTRY}.resources.limits.memory", "form"),
    "negative cpu": (one("resources: {limits: {cpu: -1}}"), f"{ENTRY}.resources.limits.cpu", "at least 0"),
    "boolean cpu": (one("resources: {limits: {cpu: yes}}"), f"{ENTRY}.resources.limits.cpu", "expected text"),
    "unknown resource": (one("resources: {limits: {cpus: 1}}"), f"{ENTRY}.resources.limits.cpus", "resource"),
    "constraint as text": (constrained("hostname:UNIQUE"), CONSTRAINT, "a list of two or three"),
    "constraint of one": (constrained("[hostname]"), CONSTRAINT, "a list of two or three"),
    "constraint of four": (constrained("[rack, LIKE, a, b]"), CONSTRAINT, "a list of two or three"),
    "17 constraints": (constrained(*["[a, UNIQUE]"] * 17), f"{ENTRY}.constraints", "the limit is 16"),
    "unknown field": (constrained("['@rack', UNIQUE]"), f"{CONSTRAINT}[0]", "@cluster, @region"),
    "field that is a boolean": (constrained("[on, UNIQUE]"), f"{CONSTRAINT}[0]", "quote it"),
    "unknown operator": (constrained("[rack, unique]"), f"{CONSTRAINT}[1]", "not one of: UNIQUE"),
    "UNIQUE with a value": (constrained("[rack, UNIQUE, '1']"), CONSTRAINT, "takes no value"),
    "LIKE with no value": (constrained("[rack, LIKE]"), CONSTRAINT, "needs a value"),
    "none per rack": (constrained("[rack, MAX_PER, 0]"), f"{CONSTRAINT}[2]", "from 1 to"),
    "half a group": (constrained("[rack, GROUP_BY, 1.5]"), f"{CONSTRAINT}[2]", "whole number"),
    "count in words": (constrained("[rack, MAX_PER, two]"), f"{CONSTRAINT}[2]", "whole number"),
    "label as a number": (constrained("[kernel, CLUSTER, 6.10]"), f"{CONSTRAINT}[2]", "quote it"),
    "label as a boolean": (constrained("[ssd, IS, yes]"), f"{CONSTRAINT}[2]", "quote it"),
    "list of labels": (constrained("[rack, CLUSTER, 'a,b']"), f"{CONSTRAINT}[2]", "use LIKE"),
    "IS with a space": (constrained("[rack, IS, a b]"), f"{CONSTRAINT}[2]", "letters, digits"),
    "long pattern": (constrained(f"[rack, LIKE, {'a' * 318}]"), f"{CONSTRAINT}[2]", "the limit is 317"),
    "1001 sub-domains": (many(f"s{n}" for n in range(1001)), "topology.subdomains", "the limit is 1000"),
    "too large for etcd": (
        yaml.dump({"topology": {"subdomains": [entry(name=f"s{n}", config=BULKY) for n in range(20)]}}),
        "topology.subdomains",
        "etcd takes 1536",
    ),
    "tag that is a number": ("image: {tag: 1.10}", "image.tag", "quote it"),
    "custom without its settings": (one(driver="custom"), f"{ENTRY}.custom", "needs it"),
    "custom settings for Valkey": (
        one(f"custom: {json.dumps(custom(WHOLE))}"),
        f"{ENTRY}.custom",
        "only the",
    ),
    "no component": (own(), COMPONENTS, "at least 1"),
    "no main": (own(component(main=False)), COMPONENTS, "exactly one"),
    "two mains": (own(component(), component("b")), COMPONENTS, "not 2"),
    "component twice": (own(component(), component(main=False)), f"{COMPONENTS}[1].name", "already the name"),
    "long component": (own(component("a" * 17)), f"{COMPONENTS}[0].name", "the limit is 16"),
    "no container": (own(component(spec={"containers": []})), f"{TEMPLATE}.spec.containers", "length"),
    "our label": (
        own(component(metadata={"labels": {"underway.dev/engine": "x"}})),
        f"{TEMPLATE}.metadata.labels.underway.dev/engine",
        "itself",
    ),
    "our volume": (
        own(component(spec={"volumes": [{"name": "data"}]})),
        f"{TEMPLATE}.spec.volumes[0].name",
        "Underway adds",
    ),
    "our variable": (
        own(component(container={"env": [{"name": "UNDERWAY_PORT"}]})),
        f"{TEMPLATE}.spec.containers[0].env[0].name",
        "are Underway's",
    ),
    "our variable in config": (
        own(component(), lines=["config: {UNDERWAY_TOKEN: x}"]),
        f"{ENTRY}.config.UNDERWAY_TOKEN",
        "itself",
    ),
    "alone with sub-domains": (one() + "routes: {alone: true}", "routes.alone", "no room"),
    "alone in a member": (
        "routes: {alone: true}\nmember: {name: a, hub: 'h:1'}",
        "routes.alone",
        "its agent",
    ),
    "two templates": (
        "topology: {subdomains: []}\nroutes: {enabled: true, template: {configMap: a, file: /b}}",
        "routes.template",
        "not both",
    ),
    "executors alone": (
        "topology: {subdomains: []}\nreleases: {executors: true}",
        "releases.executors",
        "needs releases.enabled",
    ),
    "releases without an agent": (
        "releases: {enabled: true}\nroutes: {alone: true}",
        "releases.enabled",
        "needs an agent",
    ),
    "no replicas": ("routes: {replicas: 0}", "routes.replicas", "at least 1"),
    "setting in lower case": ("routes: {env: {domain: a}}", "routes.env.domain", "capitals"),
    "setting of two lines": ('routes: {env: {A: "a\\nb"}}', "routes.env.A", "control character"),
    "setting that is a value": ("routes: {env: {TEMPLATE_FILE: /a}}", "routes.env.TEMPLATE_FILE", "template"),
    "empty image": ("image:", "image", "needs a value"),
    "empty repository": ("image: {repository: }", "image.repository", "needs a value"),
    "empty deadline": ("hooks: {deadlineSeconds: }", "hooks.deadlineSeconds", "needs a value"),
}
"""The file, the path of its fault, and words that `validate` has for it."""

BAD_BEYOND_HELM = {
    "a router's domain": ("routes: {env: {ROUTER_DOMAIN: a b}}", "routes.env.ROUTER_DOMAIN", "not a domain"),
    "a glob": (constrained("[rack, LIKE, '*-a']"), f"{CONSTRAINT}[2]", "no argument for repetition"),
    "a back reference": (constrained(r"[rack, UNLIKE, '(a)\1']"), f"{CONSTRAINT}[2]", "invalid escape"),
    "one port": (own(component(), controlPort=7000), f"{ENTRY}.custom.controlPort", "must differ"),
    "main with an image": (
        own(component(container={"image": "x"})),
        f"{TEMPLATE}.spec.containers[0].image",
        "leave it out",
    ),
    "resources twice": (
        own(
            component(container={"resources": {"limits": {"cpu": 1}}}),
            lines=["resources: {limits: {cpu: 2}}"],
        ),
        f"{TEMPLATE}.spec.containers[0].resources",
        "only one",
    ),
    "mount over ours": (
        own(component(container={"volumeMounts": [{"name": "x", "mountPath": "/data/"}]})),
        f"{TEMPLATE}.spec.containers[0].volumeMounts[0].mountPath",
        "Underway mounts",
    ),
    "a companion on the volume": (
        own(
            component(),
            component("b", False, container={"volumeMounts": [{"name": "data", "mountPath": "/d"}]}),
        ),
        f"{COMPONENTS}[1].template.spec.containers[0].volumeMounts",
        "only the main",
    ),
    "an unknown encoding": (
        one("datasets: {tax: {version: '1', from: {configMap: c}, encoding: ansi}}"),
        f"{ENTRY}.datasets.tax.encoding",
        "is unknown",
    ),
    "a key's column twice": (
        one("datasets: {tax: {version: '1', from: {configMap: c}, key: [a, A]}}"),
        f"{ENTRY}.datasets.tax.key",
        "twice",
    ),
    "a malformed image": (
        one("datasets: {tax: {version: '1', from: {image: 'Tax::7'}}}"),
        f"{ENTRY}.datasets.tax.from.image",
        "malformed",
    ),
    "our variable": (one("pod: {env: [{name: VALKEY_SETTINGS}]}"), f"{ENTRY}.pod.env[0].name", "itself"),
    "our volume": (one("pod: {volumes: [{name: data}]}"), f"{ENTRY}.pod.volumes[0].name", "already has"),
    "a user by name": (
        one("pod: {securityContext: {runAsUser: db}}"),
        f"{ENTRY}.pod.securityContext.runAsUser",
        "number",
    ),
    "no cluster's name": (one("perCluster: {East: {}}"), f"{ENTRY}.perCluster", "'East'"),
    "ranges that limit nothing": (
        one("service: {type: NodePort, loadBalancerSourceRanges: [10.0.0.0/8]}"),
        f"{ENTRY}.service.loadBalancerSourceRanges",
        "unless",
    ),
    "databases of Valkey": (one("databases: [{name: app}]"), f"{ENTRY}.databases", "has none"),
    "main that reports": (
        own(component(reportsPosition=True)),
        f"{COMPONENTS}[0].reportsPosition",
        "companions",
    ),
    "enormous template": (own(component(container={"args": ["x" * 20_000]})), TEMPLATE, "too long"),
    "label that is a number": (
        own(component(metadata={"labels": {"a": 1}})),
        f"{TEMPLATE}.metadata.labels",
        "`str`",
    ),
}
"""As above, but Helm lets it through, and the sub-domain's status names it."""

MISREAD = {
    "octal": (one("config: {databases: 010}"), "line 6: .*octal", [entry(config={"databases": "8"})]),
    "key twice": (one("engines: 3", "engines: 2"), "line 7: .*given twice", [entry(engines=2)]),
    "late merge": (one("<<: {name: other}"), "line 6: .*put << first", [entry(name="other")]),
    "two documents": ("topology: {subdomains: []}\n---\n" + one(), "several documents", []),
}
"""The file, why `validate` refuses it, and the sub-domains that Helm 3 makes of it without a word."""
