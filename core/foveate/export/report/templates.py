"""Renders the Jinja templates in the assets' report directory to files."""

import base64

lazy import jinja2

from foveate.io.assets import get_asset_path
from foveate.io.atomic import atomic_write
from foveate.io.paths import PathLike
from foveate.optional_packages import explain_missing_package


@explain_missing_package()
def create_environment() -> jinja2.Environment:
    """Return an environment that loads the report's templates, and HTML-escapes all text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(get_asset_path("report")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment


def write_template(
    environment: jinja2.Environment, template_name: str, path: PathLike, /, **variables: object
) -> None:
    """Render the template `template_name` with `variables`, and write it atomically to `path`.

    The variables become globals of `environment`, so imported macros see them too.

    Raises:
        jinja2.UndefinedError: If the template uses an undefined variable or attribute.
        OutputError: If the file cannot be written.
    """
    environment.globals.update(variables)
    with atomic_write(path) as temporary_path:
        stream = environment.get_template(template_name).stream()
        stream.dump(str(temporary_path), encoding="utf-8", errors="backslashreplace")
