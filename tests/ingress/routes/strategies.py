"""Hypothesis strategies for Routes. With `ENV`, every ordinary one is admitted when it is alone."""

import msgspec
from hypothesis import strategies as st

from tests.ingress.routes.certificates import certificate, flipped, key, sha1_certificate
from tests.ingress.routes.made import HAPROXY, ROUTER, WILDCARDS, header
from underway.api import Route

ENV = WILDCARDS
NAMESPACES = ("shop", "bank")
SERVICES = ("web", "canary", "old", "9")

_one = st.sampled_from
_LETTERS = "abzAZ019"
_PIECES = [
    *"\n\r\t\0 '\"\\#;%$()[]{}*+?|^<>,=/.-:&@~!é\u2028a1",
    "%[env(HOME)]",
    "${HOME}",
    "\\1",
    " if ",
    "<<",
]
_hostile_text = st.lists(_one(_PIECES), max_size=5).map("".join)
_times = _one(["1", "1000us", "30s", "5m", "24d", "25d", "9999999999999d", "2147483647", "9999999999us"])
_counts = _one(["0", "1", "010", "2147483647"])
_truths = _one(["true", "True", "1", "false"])
_sources = st.lists(
    _one(["10.0.0.1", "10.1.2.3/8", "0.0.0.0/0", "::/0", "::1", "::ffff:1.2.3.4"]), min_size=1
)
_allowlists = _sources.map(" ".join) | st.just("\n".join(f"10.0.{each}.0/24" for each in range(200)))

_ANNOTATIONS = {
    f"{HAPROXY}balance": _one(["roundrobin", "leastconn", "source", "random"]),
    f"{HAPROXY}timeout": _times,
    f"{HAPROXY}timeout-tunnel": _times,
    f"{HAPROXY}ip_allowlist": _allowlists,
    f"{HAPROXY}ip_whitelist": _allowlists,
    f"{HAPROXY}pod-concurrent-connections": _counts,
    f"{HAPROXY}rate-limit-connections": _truths,
    f"{HAPROXY}rate-limit-connections.concurrent-tcp": _counts,
    f"{HAPROXY}rate-limit-connections.rate-tcp": _counts,
    f"{HAPROXY}rate-limit-connections.rate-http": _counts,
    f"{HAPROXY}disable_cookies": _truths,
    f"{HAPROXY}hsts_header": _one(["max-age=0", 'preload ; Max-Age = "60";includeSubDomains']),
    f"{HAPROXY}rewrite-target": _one(["/", "/v2/", "/a%20b%2F", "/$a(&)*+,=:@!~"]),
    f"{HAPROXY}set-forwarded-headers": _one(["append", "replace", "if-none", "never"]),
    f"{HAPROXY}h1-adjust-case": _truths,
    f"{ROUTER}cookie_name": _one(["session", "-", "insert", "c" * 128]),
    f"{ROUTER}cookie-same-site": _one(["Lax", "Strict", "None"]),
    f"{ROUTER}haproxy.health.check.interval": _one(["100", "5s", "999d"]),
    "example.com/note": _hostile_text,
}


def _headers(fetch):
    pieces = [*"a '\"\\#;$é{}", "%%", "${HOME}", f"%[{fetch}(host),lower]", "%{+Q,-E}[ssl_c_der,base64]"]
    values = st.lists(_one(pieces), min_size=1, max_size=4).map("".join) | st.just("v" * 16384)
    names = _one(["X-A", "Host", "if", "-m"]) | st.text("a!#$%&'*+.^_`|~-", min_size=1, max_size=4)
    return st.lists(st.builds(header, names, st.none() | values), max_size=2)


def _identities():
    leaf, middle, root = certificate("leaf", "middle"), certificate("middle", "root"), certificate("root")
    return [
        {},
        {"certificate": certificate("rsa"), "key": key("rsa")},
        {"certificate": certificate("p384", "ed25519") + certificate("ed25519") + key("p384")},
        {"certificate": middle + leaf, "key": key("leaf"), "caCertificate": root},
        {"certificate": leaf.replace("\n", "\r\n"), "key": key("leaf"), "caCertificate": root + middle},
    ]


def _faulty_identities():
    weak = [{"certificate": certificate(name), "key": key(name)} for name in ("rsa1024", "p192", "ed25519")]
    leaf = {"certificate": certificate("leaf", "middle"), "key": key("leaf")}
    whole = [
        *weak,
        leaf | {"key": key("rsa")},
        leaf | {"certificate": sha1_certificate("leaf")},
        leaf | {"certificate": leaf["certificate"] + sha1_certificate("middle")},
        leaf | {"certificate": leaf["certificate"] + certificate("rsa1024", "root")},
    ]
    sound = _one([leaf, {"certificate": certificate("rsa"), "key": key("rsa")}])
    damaged = st.builds(
        lambda given, field, position, bit: given | {field: flipped(given[field], position, bit)},
        *(sound, _one(["certificate", "key"]), st.integers(0, 1200), st.integers(0, 7)),
    )
    return _one(whole) | damaged


@st.composite
def _manifests(draw):
    termination = draw(_one(["", "edge", "reencrypt", "passthrough"]))
    names = draw(st.lists(_one(sorted(_ANNOTATIONS)), max_size=5, unique=True))
    annotations = {name: draw(_ANNOTATIONS[name]) for name in names}
    backends = [
        {"name": name, "weight": draw(_one([0, 1, 10, 100, 256]))}
        for name in draw(st.lists(_one(SERVICES), min_size=1, max_size=4))
    ]
    spec = {
        "host": draw(_one(["www.example.com", "api.example.com", "1.2", f"{'h' * 63}.example.org"])),
        "wildcardPolicy": draw(_one(["None", "None", "Subdomain"])),
        "to": backends[0],
        "alternateBackends": backends[1:],
        "port": draw(_one([None, {"targetPort": "http"}, {"targetPort": 8080}])),
    }
    if termination:
        policies = ["", "None", "Redirect", *(["Allow"] if termination != "passthrough" else [])]
        spec["tls"] = {"termination": termination, "insecureEdgeTerminationPolicy": draw(_one(policies))}
    if termination in ("edge", "reencrypt"):
        spec["tls"] |= draw(_one(_identities()))
    if termination == "reencrypt":
        spec["tls"]["destinationCACertificate"] = draw(
            _one(["", certificate("root"), certificate("rsa1024")])
        )
    if termination != "passthrough":
        odd = "/-._~!&,=:@%" + ("" if f"{HAPROXY}rewrite-target" in annotations else "$()*+")
        spec["path"] = draw(_one(["", "/", "/api"]) | st.text(_LETTERS + odd, max_size=6).map("/".__add__))
        actions = {"request": draw(_headers("req.hdr")), "response": draw(_headers("res.hdr"))}
        spec["httpHeaders"] = {"actions": actions}
    metadata = {
        "name": draw(_one(["a", "b", "c.d", "0", "n" * 236])),
        "namespace": draw(_one(NAMESPACES)),
        "creationTimestamp": f"2026-01-0{draw(st.integers(1, 4))}T00:00:00Z",
        "annotations": annotations,
    }
    return {"metadata": metadata, "spec": spec}


def _texts(node):
    """The place of every string."""
    for place, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, str):
            yield node, place
        elif isinstance(value, dict | list):
            yield from _texts(value)


@st.composite
def _spoilt(draw):
    """One fault at a time, since the first would hide the others."""
    manifest = msgspec.json.decode(msgspec.json.encode(draw(_manifests())))
    if draw(st.integers(0, 3)) == 0:
        manifest["spec"]["tls"] = {"termination": "edge"} | draw(_faulty_identities())
    else:
        holder, place = draw(_one(list(_texts(manifest))))
        cut = draw(st.integers(0, len(holder[place])))
        holder[place] = holder[place][:cut] + draw(_hostile_text) + holder[place][cut:]
    return manifest


def _route(manifest):
    return msgspec.convert(manifest, Route)


ordinary_routes = _manifests().map(_route)
hostile_routes = _spoilt().map(_route)
routes = ordinary_routes | hostile_routes
