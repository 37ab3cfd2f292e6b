"""`foveate cameras`: list the connected cameras."""

import click

lazy from foveate import media


@click.command()
def cameras() -> None:
    """List the cameras, without switching any on.

    Open one by its number, as in `foveate 0`, or by a part of its name: `foveate camera:brio`.
    """
    lines = [f"{camera.number}  {camera.name}" for camera in media.list_cameras()]
    click.echo("\n".join(lines) or "No camera is plugged in.")
