"""These helpers take text alone. Whatever a route's text holds, it stays one word of one line."""

import ipaddress
import re

from underway.ingress.templates.impl.language import matches_whole

ANY_LABEL = r"[^\.]*"

_MAX_TIMEOUT_MS = 2**31 - 1
_MICROSECONDS = {"us": 1, "ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6, "d": 86400 * 10**6}
# HAProxy takes 64 words on a line, and an ACL needs three for itself.
_MAX_INLINE_ADDRESSES = 61
_PREFIXES = {"edge": "be_edge_http", "reencrypt": "be_secure", "passthrough": "be_tcp"}
_ENDS_A_WORD = {code: rf"\x{code:02x}" for code in (*range(0x21), 0x7F, *b"\"'#")}
_QUOTED = _ENDS_A_WORD | {ord(each): f"\\{each}" for each in r"\.+*?()|[]{}^$"}
_LINE_ENDS = dict.fromkeys(b"\r\n\0")


def is_integer(text: str) -> bool:
    found = re.fullmatch(r"([+-]?)0*([0-9]{1,19})", text)
    return found is not None and -(2**63) <= int(found[1] + found[2]) < 2**63


def match_values(text: str, *allowed: str) -> bool:
    return text in allowed


def match_pattern(pattern: str, text: str) -> bool:
    return matches_whole(pattern, text)


def first_match(pattern: str, *values: str) -> str:
    return next((each for each in values if matches_whole(pattern, each)), "")


def backend_name_prefix(termination: str) -> str:
    return _PREFIXES.get(termination, "be_http")


def certificate_host_name(host: str, wildcard: bool) -> str:
    label, dot, parent = host.partition(".")
    return f"*.{parent}" if wildcard and label and dot else host


def host_regexp(host: str, wildcard: bool) -> str:
    parent = host.partition(".")[2]
    return ANY_LABEL + f".{parent}".translate(_QUOTED) if wildcard and parent else host.translate(_QUOTED)


def route_regexp(host: str, path: str, wildcard: bool) -> str:
    path = path if path.strip("/") else ""
    below = "(.*)?" if path.endswith("/") else "(/.*)?"
    return rf"^{host_regexp(host, wildcard)}\.?(:[0-9]+)?{path.translate(_QUOTED)}{below}$"


def subdomain_wildcard_regexp(host: str, path: str, exact: bool) -> str:
    if not host.partition(".")[2]:
        return (host + path).translate(_QUOTED)
    return f"^{host_regexp(host, True)}{path.translate(_QUOTED)}{'' if exact else '(|/.*)'}$"


def clip_timeout(text: str) -> str:
    found = re.fullmatch(r"([1-9][0-9]*)(us|ms|s|m|h|d)?", text)
    if not found:
        return ""
    microseconds = int(found[1][:20]) * _MICROSECONDS[found[2] or "ms"]
    return text if microseconds <= _MAX_TIMEOUT_MS * 1000 else f"{_MAX_TIMEOUT_MS}ms"


def parse_ip_list(text: str) -> str:
    return " ".join(filter(_is_network, text.split())) if text == text.strip() else ""


def _is_network(text: str) -> bool:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return False
    # Python also takes zones and dotted masks.
    return re.fullmatch(r"[0-9A-Fa-f:.]+(/[0-9]+)?", text) is not None


def fits_on_a_line(allowlist: str) -> bool:
    return len(allowlist.split()) <= _MAX_INLINE_ADDRESSES


def escape_single_quotes(text: str) -> str:
    return text.translate(_LINE_ENDS).replace("'", r"'\''")


def rewrite_target(text: str) -> str:
    """Escape a rewrite target for use between single quotes.

    The annotation was once written without quotes, and keeps the meaning that it had then.
    """
    pieces = re.findall(r"\\.|.", text.translate(_LINE_ENDS))
    cut = "#" in pieces
    kept = pieces[: pieces.index("#")] if cut else pieces
    text = "".join(r"\'\\''" if each == r"\'" else each for each in kept if each not in ("'", '"'))
    text = re.sub("%+", lambda run: run[0] * (1 + len(run[0]) % 2), text)
    text = re.sub(r"(?<!\\)\\(?!\\)", "", text).replace("\\\\", "\\")
    return text if cut else text + r"\1"
