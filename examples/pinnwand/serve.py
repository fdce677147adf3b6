"""Starts pinnwand on 127.0.0.1:$PORT with pinnwand.toml. Its own `http` command listens on every interface."""

import asyncio
import os
from pathlib import Path

from pinnwand.command import main


@main.command()
def loopback():
    from pinnwand.http import make_application

    async def serve():
        make_application().listen(int(os.environ["PORT"]), "127.0.0.1")
        await asyncio.Event().wait()

    asyncio.run(serve())


main(["--configuration-path", str(Path(__file__).with_name("pinnwand.toml")), "loopback"])
