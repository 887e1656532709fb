"""This module formats and parses network addresses."""


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def tls_address(address: str) -> str:
    """Return where an engine that has a certificate takes TLS, which is one port above its plain address."""
    host, port = split_address(address)
    return join_address(host, port + 1)
