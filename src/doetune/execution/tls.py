"""Keeps one broken TLS connection from breaking another in the same thread.

When a write fails with a system error, CPython 3.15.1 leaves that in OpenSSL's queue of errors, and
the next read that has to wait, on any socket, raises it. One worker's death would cut off others.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _tidy(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                # A list of ciphers that is refused empties the queue.
                with suppress(ssl.SSLError):
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            raise

    return call


class _TidySocket(ssl.SSLSocket):
    read = _tidy(ssl.SSLSocket.read)
    send = _tidy(ssl.SSLSocket.send)
    do_handshake = _tidy(ssl.SSLSocket.do_handshake)


def dask_setup(_: object = None) -> None:
    """Dask calls this in a worker that preloads the module."""
    ssl.SSLContext.sslsocket_class = _TidySocket
