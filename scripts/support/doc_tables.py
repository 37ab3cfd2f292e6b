"""Rewrite the generated sections of a documentation page.

A section lies between the markers `<!-- name -->` and `<!-- /name -->`.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
IMAGES_DIRECTORY = DOCS_DIRECTORY / "images"


def format_markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table of `header` and `rows`, with each cell converted by `str`."""
    separator = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, separator, *rows))


def update_doc_sections(page_name: str, sections: Mapping[str, str]) -> None:
    """Replace `sections`, Markdown by marker name, in the file `page_name`, and print them."""
    path = DOCS_DIRECTORY / page_name
    text = path.read_text(encoding="utf-8")
    for name, content in sections.items():
        start_marker = f"<!-- {name} -->"
        end_marker = f"<!-- /{name} -->"
        prefix = text[: text.index(start_marker)]
        suffix = text[text.index(end_marker) :]
        text = f"{prefix}{start_marker}\n\n{content}\n\n{suffix}"
        print(content, end="\n\n")
    path.write_text(text, encoding="utf-8")
