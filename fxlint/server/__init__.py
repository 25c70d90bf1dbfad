"""The language server: a front end on the engine's workspace, which never runs user code."""

from __future__ import annotations


def serve() -> int:
    """Talk to an editor over standard input and output, and return the exit status."""
    from fxlint.server.connection import server

    return server.run()
