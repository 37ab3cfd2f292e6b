"""A parser for the HTML reports that tests inspect."""

from html.parser import HTMLParser


class ParsedPage(HTMLParser):
    """The tag names, URLs and text nodes of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.urls = []
        self.texts = []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())
