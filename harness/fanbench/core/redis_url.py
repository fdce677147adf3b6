"""What a Redis URL means, for every client of ours."""

import re
from collections.abc import Mapping
from typing import Any

_HOST_AND_PORT = re.compile(r"redis://([\w.-]+):(\d{1,5})", re.ASCII)
_TLS = ("ca_certs", "ca_data", "cert_reqs", "certfile", "check_hostname", "ciphers", "keyfile", "min_version")
# Timeouts, retries and the protocol are left out: each client sets its own, and none may send a command twice.
_KEPT = {"host", "port", "db", "username", "password", *(f"ssl_{name}" for name in _TLS)}


def with_relays(url: str, ports: Mapping[tuple[str, int], int]) -> str:
    """Notes in the URL the port on loopback through which each node is to be reached. A user's URL has no fragment."""
    return f"{url}#" + ",".join(f"{host}:{port}={relay}" for (host, port), relay in ports.items())


def redis_options(url: str) -> dict[str, Any]:
    """The address, login, database and TLS settings, as arguments of redis-py's `Redis`. Raises ValueError.

    With a relay and TLS there is also `server_hostname`, the name that the certificate must have.
    """
    url, _, relays = url.partition("#")
    options = _direct_options(url)
    if not relays:
        return options
    ports = dict(each.split("=") for each in relays.split(","))
    if (node := f"{options['host']}:{options['port']}") not in ports:
        raise ValueError("the node has no relay")
    name = {"server_hostname": options["host"]} if "ssl" in options else {}
    return options | name | {"host": "127.0.0.1", "port": int(ports[node])}


def _direct_options(url: str) -> dict[str, Any]:
    # Our own servers have this form. Importing redis-py would add 11 MB to each process whose memory is measured.
    if plain := _HOST_AND_PORT.fullmatch(url):
        return {"host": plain[1], "port": int(plain[2])}
    from redis.asyncio.connection import parse_url

    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower().removesuffix("+cluster")
    parsed: dict[str, Any] = dict(parse_url(scheme + separator + rest))
    options = {name: value for name, value in parsed.items() if name in _KEPT}
    if options.keys() & {"username", "password"}:
        options = {"username": "default", "password": ""} | options
    if scheme == "unix":
        return options | {"unix_socket_path": parsed.get("path", "")}
    defaults = {"host": "localhost", "port": 6379}
    return defaults | ({"ssl": True, "ssl_check_hostname": True} if scheme == "rediss" else {}) | options
