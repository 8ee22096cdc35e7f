"""Runs the application under uvicorn."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette

from oddsmith.errors import OddsmithError, system_reason


def run_server(app: Starlette, host: str, port: int, announce: Callable[[str], object] = print) -> None:
    """Serve until interrupted. `announce` is given the address once it takes connections; port 0 is any free one."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except (OSError, OverflowError) as error:
        reason = system_reason(error) if isinstance(error, OSError) else str(error)
        raise OddsmithError("cannot_listen", host=host, port=port, reason=reason) from None
    with listener:
        # asyncio sets this only on sockets of its own making. Without it, each reply would wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none")
        uvicorn.Server(config).run([listener])
