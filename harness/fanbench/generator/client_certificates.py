"""Loads a client certificate, and finds out whether a server wants one."""

import ssl
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from fanbench.core.errors import InputError

_REFUSALS = ("CERTIFICATE", "UNKNOWN_CA", "HANDSHAKE_FAILURE", "ACCESS_DENIED", "DECRYPT_ERROR")
_LEAST_WAIT_S = 0.2


def load_certificate(context: ssl.SSLContext, cert: str, key: str) -> None:
    def refuse_password() -> NoReturn:
        raise InputError(f"the key in {key or cert} is encrypted; give --key a copy made by `openssl pkey`")

    for flag, path in (("--cert", cert), ("--key", key or cert)):
        # Each generator process reads it again, which a pipe would not allow.
        if not Path(path).is_file():
            raise InputError(f"{flag}: {path} is not a file on this machine")
    try:
        context.load_cert_chain(cert, key or None, refuse_password)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise InputError(f"the key in {key or cert} does not belong to the certificate in {cert}") from None
        if error.reason and "TOO_" in error.reason:
            raise InputError(f"the certificate in {cert} is too weak for OpenSSL: {error.reason}") from None
        where = f"and --key {key} its private key" if key else "and its private key too, unless --key names that"
        raise InputError(f"--cert {cert} must hold a certificate as PEM, {where}") from None
    except OSError as error:
        raise InputError(f"cannot read --cert {cert}{f' or --key {key}' if key else ''}: {error.strerror}") from None


def wait_for_refusal(connection: ssl.SSLSocket, handshake_s: float) -> None:
    """Raises OSError if the server rejects the handshake, which under TLS 1.3 it does after the client has finished."""
    if connection.version() == "TLSv1.3":
        connection.settimeout(max(_LEAST_WAIT_S, 2 * handshake_s))
        # A server that has issued a session ticket has accepted the handshake, and only closes an idle connection.
        with suppress(TimeoutError):
            if not connection.recv(1) and not (connection.session and connection.session.has_ticket):
                raise ssl.SSLEOFError


def refusal_of(error: OSError, has_certificate: bool) -> str | None:
    """Describes an error of the handshake, if a missing or unwelcome client certificate can be its cause."""
    reason = getattr(error, "reason", None) or ""
    if "ALERT" in reason and any(each in reason for each in _REFUSALS):
        what = f"refused the TLS handshake ({reason.partition('ALERT_')[2].lower().replace('_', ' ')})"
    elif isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ConnectionResetError | BrokenPipeError):
        what = "closed the connection during the TLS handshake"
    else:
        return None
    if has_certificate:
        return f"{what}; check that it trusts the certificate in --cert"
    return f"{what}; if it demands a client certificate, give one with --cert and --key"
