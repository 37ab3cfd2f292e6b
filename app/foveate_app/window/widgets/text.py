"""Formats text for menus, tooltips and time labels."""

from html import escape


def escape_menu_text(text: str) -> str:
    """Return `text` for a menu item, where "&" would mark a mnemonic and a tab start a column."""
    return " ".join(text.replace("&", "&&").split())


def format_tooltip(text: str) -> str:
    """Return plain `text` as rich text, which Qt wraps in a tooltip."""
    return f"<p>{escape(text)}</p>"


def format_tooltip_lines(text: str) -> str:
    """Return plain `text` as rich text that keeps its lines and indentation."""
    return f"<p style='white-space: pre'>{escape(text)}</p>"


def format_timecode(seconds: float) -> str:
    """Return `seconds` as M:SS.ss."""
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
