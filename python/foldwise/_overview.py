"""Extracts the verdict and the score tables from a report, for a notebook or a terminal."""

import html
import html.parser
import itertools
import re
import unicodedata

from ._text import escape_control_characters

SECTIONS = ("verdict", "scores")
MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w+;")
# A report may be someone else's, so nothing that can run or load anything reaches the notebook.
INLINE_TAGS = {"b", "bdi", "code", "i", "small", "sup", "u", "wbr"}
ALLOWED_TAGS = INLINE_TAGS | {
    "div",
    "figcaption",
    "figure",
    "li",
    "p",
    "table",
    "tbody",
    "td",
    "th",
    "thead",
    "tr",
    "ul",
}
STYLE = """<style>
.foldwise figure { margin: 1.2em 0; }
.foldwise figcaption { margin-bottom: .3em; font-weight: 600; }
.foldwise .foldwise-scroll { overflow-x: auto; }
.foldwise .foldwise-scroll table { width: auto; margin: 0; border-collapse: collapse; table-layout: auto; }
.foldwise .foldwise-scroll :is(th, td) { padding: .25em 1.4em .25em .4em; text-align: right; }
.foldwise .foldwise-scroll td { white-space: nowrap; font-variant-numeric: tabular-nums; }
.foldwise .foldwise-scroll .foldwise-t { text-align: left; }
.foldwise .foldwise-scroll .foldwise-long { white-space: normal; }
.foldwise td:not(.foldwise-t) sup { display: inline-block; width: 0; text-indent: .2em; }
.foldwise i { font-style: normal; }
.foldwise .foldwise-good { color: #1f86c9; }
.foldwise .foldwise-bad { color: #d55e00; font-weight: 700; }
.foldwise .foldwise-note { margin: .35em 0 0; font-size: .85em; opacity: .75; }
</style>"""


class OverviewParser(html.parser.HTMLParser):
    """Copies the `ALLOWED_TAGS` and the text of the `SECTIONS` of `report.html`, without their headings."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.section = ""
        self.is_copying = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "h2":
            self.section = attributes.get("id") or ""
            self.is_copying = False
        elif self.is_copying and tag in ALLOWED_TAGS:
            classes = " ".join(f"foldwise-{name}" for name in (attributes.get("class") or "").split())
            self.parts.append(f'<{tag} class="{html.escape(classes)}">' if classes else f"<{tag}>")

    def handle_endtag(self, tag: str) -> None:
        if tag == "h2":
            self.is_copying = self.section in SECTIONS
        elif self.is_copying and tag in ALLOWED_TAGS:
            self.parts.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        if self.is_copying:
            self.parts.append(html.escape(data))


def extract_html_overview(page: str) -> str:
    parser = OverviewParser()
    parser.feed(page)
    # The other two classes keep MathJax from typesetting a name with dollar signs.
    return f'{STYLE}<div class="foldwise tex2jax_ignore mathjax_ignore">{"".join(parser.parts)}</div>'


def extract_text_overview(markdown: str) -> str:
    """The title and the `SECTIONS` of `report.md`, with the columns of its tables aligned."""
    title, *sections = markdown.split("\n## ")
    overview = "\n## ".join([title, *(text for text in sections if text.partition("\n")[0].lower() in SECTIONS)])
    lines: list[str] = []
    for is_table, group in itertools.groupby(overview.strip().split("\n"), lambda line: line.startswith("| ")):
        block = list(group)
        lines += align_table(block) if is_table else map(unescape_markdown, block)
    return "\n".join(lines)


def unescape_markdown(text: str) -> str:
    return escape_control_characters(MARKDOWN_ESCAPE.sub(lambda match: match[1] or html.unescape(match[0]), text))


def align_table(lines: list[str]) -> list[str]:
    rows = [list(map(unescape_markdown, line[2:-2].split(" | "))) for line in lines]
    widths = [max(map(measure_width, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
    cells = [[cell + " " * (widths[index] - measure_width(cell)) for index, cell in enumerate(row)] for row in rows]
    return [f"| {' | '.join(row)} |" for row in cells]


def measure_width(text: str) -> int:
    """The number of terminal columns that `text` takes."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))
