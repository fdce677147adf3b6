"""Rewrites a server's URL so that its clients connect through relays, and still verify the server's own name."""

from urllib.parse import SplitResult, quote, urlencode, urlsplit

from fanbench.core.deployment import server_of
from fanbench.core.errors import InputError, ServiceError
from fanbench.core.redis_url import redis_options, with_relays
from fanbench.runner.network.relay import LOOPBACK
from fanbench.runner.network.relays import Relays

_TIMEOUT_S = 15


def check_can_relay(url: str) -> None:
    if (parts := urlsplit(url)).scheme == "https" and parts.hostname not in ("localhost", LOOPBACK):
        raise InputError(
            "store.rtt cannot delay an object store at a remote https:// URL, because its client takes no address "
            "apart from the name that it verifies; use http://, or leave store.rtt out"
        )


def relayed(name: str, url: str, relays: Relays) -> str:
    """`name` is the server's key in `Deployment.urls`."""
    parts, server = urlsplit(url), server_of(name)
    if server in ("redis", "redis-cluster"):
        return _redis(name, url, relays)
    if server in ("postgres", "postgres-replica"):
        return _postgres(name, url, relays)
    default_port = {"cassandra": 9042, "http": 80, "https": 443}[parts.scheme]
    port = relays.port_for(name, parts.hostname or "", parts.port or default_port)
    if server == "cassandra":
        # The client then refuses a cluster, whose other nodes it would reach directly.
        return _at(parts, LOOPBACK, port) + "#relayed"
    return _at(parts, parts.hostname or "" if parts.scheme == "https" else LOOPBACK, port)


def _at(parts: SplitResult, host: str, port: int) -> str:
    login, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{login}{at}{host}:{port}").geturl()


def _redis(name: str, url: str, relays: Relays) -> str:
    parts, options = urlsplit(url), redis_options(url)
    if path := options.get("unix_socket_path"):
        return f"unix://{parts.netloc}{quote(str(relays.path_for(name, path)))}?{parts.query}"
    nodes = [(options["host"], options["port"])]
    if parts.scheme == "redis":
        return _at(parts, LOOPBACK, relays.port_for(name, *nodes[0]))
    if name == "redis-cluster":
        nodes += _cluster_nodes(url)
    return with_relays(url, {node: relays.port_for(name, *node) for node in dict.fromkeys(nodes)})


def _cluster_nodes(url: str) -> list[tuple[str, int]]:
    """Includes the replicas, any of which may become a master."""
    from redis import Redis, RedisError

    options = redis_options(url)
    try:
        with Redis(**options, protocol=2, socket_timeout=_TIMEOUT_S) as client:
            slots = client.execute_command("CLUSTER", "SLOTS")
    except RedisError as error:
        raise ServiceError(f"the Redis cluster did not name its nodes: {error}") from None
    return [
        ((host or b"").decode().lower() or options["host"], port) for _, _, *nodes in slots for host, port, *_ in nodes
    ]


def _postgres(name: str, url: str, relays: Relays) -> str:
    """libpq is asked where the URL leads, since the environment and its own files may have a part in that."""
    import psycopg

    try:
        with psycopg.connect(url.replace("+replica:", ":", 1), connect_timeout=_TIMEOUT_S) as connection:
            info = connection.info
            host, address, port, password = info.host, info.hostaddr, info.port, info.password
    except psycopg.Error:
        # Its own message may quote the password.
        raise ServiceError(f"{name} does not answer; check that it is up") from None
    if address:
        route = {"host": host, "hostaddr": LOOPBACK, "port": relays.port_for(name, address, port)}
    else:
        route = {"host": str(relays.path_for(name, f"{host}/.s.PGSQL.{port}").parent), "port": port}
    # A password file is searched by host and port. Of two values for a key, libpq takes the later.
    query = urlencode(route | ({"password": password} if password else {}), quote_via=quote)
    base, _, given = url.partition("?")
    return f"{base}?{'&'.join(filter(None, [given, query]))}"
