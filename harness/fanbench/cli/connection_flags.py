"""The flags that say how to connect to a service of the user's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from msgspec.structs import replace

from fanbench.cli import options
from fanbench.core.errors import InputError
from fanbench.generator.target import Target, socket_path

_ADDRESS = r"(?:\[[^\]]+\]|[^:/@?#\[\]]+):[1-9][0-9]{0,4}"
_CONNECT_TO = re.compile(rf"(?:(?P<named>{_ADDRESS}):)?(?:(?P<address>{_ADDRESS})|unix:(?P<path>.+))")


class _Redirection(NamedTuple):
    named: tuple[str, int] | None
    """The host and port of the target that it is for, or None for any."""
    endpoint: tuple[str, int]


@dataclass(frozen=True)
class ConnectionFlags:
    insecure: options.Insecure = False
    connect_to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST:PORT", help="Connect here, and keep the URL's name. For one of several: NAME:PORT:HOST:PORT."
        ),
    ] = None
    unix_socket: Annotated[str | None, typer.Option(metavar="PATH", help="Connect to this Unix socket.")] = None
    cert: Annotated[str | None, typer.Option(metavar="FILE", help="A client certificate, as PEM.")] = None
    key: Annotated[str | None, typer.Option(metavar="FILE", help="Its private key, if that is a separate file.")] = None

    def target(self, url: str) -> Target:
        return self.targets([url])[0]

    def targets(self, urls: Sequence[str]) -> list[Target]:
        targets = self._redirected([Target.parse(url, verify=not self.insecure) for url in urls])
        if self.cert is None:
            if self.key is not None:
                raise InputError("--key is the key of a --cert, and there is none")
            return targets
        if not any(target.tls for target in targets):
            raise InputError("--cert is for an https target, and there is none")
        cert, key = _absolute(self.cert), "" if self.key is None else _absolute(self.key)
        targets = [replace(target, cert=cert, key=key) if target.tls else target for target in targets]
        for target in targets:
            target.tls_context()
        return targets

    def _redirected(self, targets: list[Target]) -> list[Target]:
        redirections = [_redirection(text) for text in self.connect_to or ()]
        if self.unix_socket is not None:
            redirections.append(_Redirection(None, (socket_path(self.unix_socket), 0)))
        flag = "--connect-to" if self.connect_to else "--unix-socket"
        for named, endpoint in redirections:
            chosen = [at for at, target in enumerate(targets) if named in (None, (target.host, target.port))]
            if not chosen:
                wanted = "a target" if named is None else f"a target at {named[0]}:{named[1]}"
                raise InputError(f"{flag} is for {wanted}, and there is none")
            if len({(targets[at].host, targets[at].port) for at in chosen}) > 1:
                raise InputError(
                    f"{flag} would send different targets to one address; say which is meant, "
                    "as in --connect-to NAME:PORT:HOST:PORT or --connect-to NAME:PORT:unix:PATH"
                )
            for at in chosen:
                if targets[at].connect_to is not None:
                    raise InputError(f"{flag} gives {targets[at].url} a second address")
                targets[at] = replace(targets[at], connect_to=endpoint)
        return targets


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def _redirection(text: str) -> _Redirection:
    def endpoint(address: str) -> tuple[str, int]:
        return Target.parse(f"http://{address}").endpoint

    if not (parts := _CONNECT_TO.fullmatch(text.strip())):
        raise InputError("--connect-to takes HOST:PORT, [IPV6]:PORT or unix:PATH, with or without NAME:PORT: before it")
    named = endpoint(parts["named"]) if parts["named"] else None
    return _Redirection(named, endpoint(parts["address"]) if parts["address"] else (socket_path(parts["path"]), 0))
