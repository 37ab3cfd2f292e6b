"""Build the manual as a site in build/site.

The build fails on any warning, such as a broken link or a docstring that names a parameter that
does not exist, and if a page would load a resource from another host. zensical.toml holds the
navigation and the options.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from html.parser import HTMLParser
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[1]
# The files outside docs/ that belong to the site. A link to any other file fails the build.
_EXTRA_PATHS = (
    "README.md",
    "CONTRIBUTING.md",
    "CHANGELOG.md",
    "LICENSE",
    "assets/foveate_assets/CREDITS.md",
)
# Zensical's strict mode ignores what the API generator logs, which starts with these names.
_DOCSTRING_WARNING_PATTERN = re.compile(r"^(griffe|mkdocs)\w*:", re.MULTILINE)
_REMOTE_URL_PATTERN = re.compile(r"(\w+:)?//")


class _ResourceParser(HTMLParser):
    """Collects in `urls` what a browser requests to display a page. Hyperlinks are not included."""

    def __init__(self) -> None:
        super().__init__()
        self.urls: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        url_attributes = ("href",) if tag == "link" else ("src", "srcset", "poster", "data")
        self.urls += [value for name, value in attrs if value and name in url_attributes]


def find_remote_resources(html: str) -> list[str]:
    """Return the URLs of the images, scripts and styles that `html` loads from another host."""
    parser = _ResourceParser()
    parser.feed(html)
    return [url for url in parser.urls if _REMOTE_URL_PATTERN.match(url)]


def copy_pages(pages_directory: Path) -> None:
    """Replace `pages_directory` with a copy of the pages, in the layout of the repository."""
    if pages_directory.exists():
        shutil.rmtree(pages_directory)
    shutil.copytree(ROOT / "docs", pages_directory / "docs")
    for path in _EXTRA_PATHS:
        (pages_directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, pages_directory / path)


@click.command(help=__doc__)
def main() -> None:
    """Build and check the site, and print the path of its home page."""
    project = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]
    copy_pages(ROOT / project["docs_dir"])
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    process = subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, encoding="utf-8")
    sys.stderr.write(process.stderr)
    if process.returncode or _DOCSTRING_WARNING_PATTERN.search(process.stderr):
        sys.exit("The site has warnings or errors; see above")
    site_directory = ROOT / project["site_dir"]
    for page_path in sorted(site_directory.rglob("*.html")):
        if urls := find_remote_resources(page_path.read_text(encoding="utf-8")):
            sys.exit(f"{page_path} loads from another host: {', '.join(urls)}")
    print(site_directory / "index.html")


if __name__ == "__main__":
    main()
