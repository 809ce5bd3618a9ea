"""`halu-guard serve`."""

import logging
from typing import Annotated

from typer import Option

from halu_guard.cli import options, reviewer_options
from halu_guard.cli.arguments import detector_arguments
from halu_guard.detector import Detector
from halu_guard.schema.access import TOKEN_VARIABLE


def serve(
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="With 0, a free one is picked.")] = 8000,
    token: Annotated[
        str | None,
        Option(help=f"What clients must send. {TOKEN_VARIABLE} is safer, since `ps` shows this."),
    ] = None,
    queue: Annotated[
        int, Option(min=1, help="How many requests may wait or run. One more gets 429.")
    ] = 128,
    concurrency: Annotated[
        int | None, Option(min=1, help="How many checks run at once: 2 on a CPU, 8 on a GPU.")
    ] = None,
    limit: options.Limit = None,
    preset: options.Preset = "default",
    threshold: options.Threshold = None,
    calibration: options.Calibration = None,
    facts: options.Facts = None,
    reviewer: reviewer_options.Url = None,
    reviewer_model: reviewer_options.Model = None,
    reviewer_timeout: reviewer_options.Timeout = None,
    reviewer_option: reviewer_options.Fields = None,
    dialogue: options.Dialogue = None,
    cache: options.Cache = None,
    device: options.Device = None,
    proxy: options.Proxy = None,
    nli: options.Nli = None,
    amr: options.Amr = None,
) -> None:
    """Check replies over HTTP, so that many programs share one copy of the models.

    Needs the server extra. docs/deploy.md has the routes."""
    from halu_guard.server import Server

    detector = Detector(**detector_arguments(locals()))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("halu_guard.server").setLevel(logging.INFO)
    Server(detector, host=host, port=port, token=token, queue=queue, concurrency=concurrency).run()
