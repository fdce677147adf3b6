"""Salted hashes of the terms of a run that cannot be saved as they are."""

import hashlib
import secrets
from collections.abc import Mapping

from fanbench.runner.config import RunConfig

_SALT_BYTES = 16


def digests_of(config: RunConfig) -> dict[str, str]:
    return {name: _digest(value, secrets.token_hex(_SALT_BYTES)) for name, value in _terms(config).items()}


def changed_terms(config: RunConfig, saved: Mapping[str, str]) -> list[str]:
    terms = _terms(config)

    def is_same(name: str) -> bool:
        return name in terms and name in saved and saved[name] == _digest(terms[name], saved[name].partition(":")[0])

    return [name for name in dict.fromkeys([*terms, *saved]) if not is_same(name)]


def _terms(config: RunConfig) -> dict[str, object]:
    targets, routes = config.external.targets, config.external.routes
    terms = {
        "--target": [(each.host, each.port, each.tls, True, each.prefix, each.authorization) for each in targets],
        "--connect-to": [(at, each.connect_to) for at, each in enumerate(targets) if each.connect_to],
        "--cert": [each.cert for each in targets if each.cert],
        "--insecure": any(target.tls and not target.verify for target in targets),
        "--serve": [each.command for each in config.external.serve],
        "--pid": len(config.external.watched),
        "--routes": routes and (routes.setup, routes.routes),
        "--reset": config.external.reset,
        "store.url": sorted(config.workload.store.urls),
    }
    return {name: value for name, value in terms.items() if value}


def _digest(value: object, salt: str) -> str:
    # A slow hash, since the value may hold a password that could be guessed.
    hashed = hashlib.scrypt(ascii(value).encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16)
    return f"{salt}:{hashed.hex()}"
