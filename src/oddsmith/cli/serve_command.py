"""`oddsmith serve`."""

import oddsmith
from oddsmith.api.keywords import Unseen
from oddsmith.cli.flags import GeneralFlags, ModelFile
from oddsmith.cli.output import note, show_json
from oddsmith.messages import audience, say


def serve(
    model: ModelFile,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    unseen: Unseen = "error",
    max_bytes: int = 10_000_000,
    general: GeneralFlags = GeneralFlags(),
) -> None:
    from oddsmith.service import create_app, run_server

    def announce(address: str) -> None:
        if general.json:
            show_json({"url": address})
        note(say("cli.serving", address=address))
        audience.command_line = False  # From here on, messages go to callers, who pass no flags.

    app = create_app(oddsmith.load(model), unseen=unseen, max_bytes=max_bytes)
    run_server(app, host, port, announce)
