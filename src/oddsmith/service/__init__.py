"""A model behind HTTP. It needs the extra "serve"."""

from oddsmith.errors import missing_extra
from oddsmith.messages import Message

try:
    from oddsmith.service.application import create_app
    from oddsmith.service.server import run_server
except ModuleNotFoundError as error:
    raise missing_extra(Message("feature.service"), "serve") from error

__all__ = ["create_app", "run_server"]
