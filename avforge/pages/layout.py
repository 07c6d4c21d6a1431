"""A page that needs no other file and runs no script, and the blocks that go on it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from markupsafe import Markup

from avforge.scoring.intervals import Estimate

_SERIES = 8
_PAGE = Markup("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
<p>{lead}</p>
<nav>{links}</nav>
{sections}
</html>
""")


def page(title: str, lead: str, sections: Mapping[str, Sequence[str]]) -> Markup:
    """`sections` has the blocks under each heading. A heading with none is left out."""
    filled = list(enumerate((name, blocks) for name, blocks in sections.items() if blocks))
    return _PAGE.format(
        title=title,
        lead=lead,
        style=Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8")),
        links=joined(tag("a", name, href=f"#part{n}") for n, (name, _) in filled),
        sections=joined(
            tag("section", tag("h2", name), *blocks, id=f"part{n}") for n, (name, blocks) in filled
        ),
    )


def tag(name: str, /, *content: object, **attributes: object) -> Markup:
    """In an attribute's name `_` stands for `-`, and `class_` for `class`."""
    written = Markup().join(
        Markup(' {}="{}"').format(key.rstrip("_").replace("_", "-"), _short(value))
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, written, Markup().join(map(_text, content)))


def joined(blocks: Iterable[str]) -> Markup:
    return Markup("\n").join(blocks)


def table(
    header: Sequence[object], rows: Iterable[Sequence[object] | str], *, text: bool = False
) -> Markup:
    """A row that is one string is a heading. Cells are set right, unless they are `text`."""
    body = (
        [tag("th", row, colspan=len(header))] if isinstance(row, str) else _cells("td", row)
        for row in rows
    )
    head = tag("thead", tag("tr", *_cells("th", header)))
    lines = tag("tbody", joined(tag("tr", *cells) for cells in body))
    return tag("div", tag("table", head, lines, class_="text" if text else ""), class_="table")


def estimate(found: Estimate | None, *, best: bool = False) -> Markup:
    """A table's cell: the value, and its interval in small print."""
    if found is None or found.value is None:
        return Markup("&ndash;")
    value = tag("b" if best else "span", f"{found.value:.3f}")
    if found.low is None:
        return value
    return value + " " + tag("small", f"[{found.low:.3f}, {found.high:.3f}]")


def figure(title: str, plot: Markup, detail: str = "") -> Markup:
    return tag("figure", tag("figcaption", title, " ", tag("small", detail)), plot)


def grid(figures: Iterable[Markup]) -> Markup:
    return tag("div", joined(figures), class_="grid")


def legend(names: Iterable[str]) -> Markup:
    keys = (tag("span", tag("i", class_=series_class(n)), name) for n, name in enumerate(names))
    return tag("div", *keys, class_="legend")


def series_class(place: int) -> str:
    return f"s{place % _SERIES}"


def _cells(name: str, row: Sequence[object]) -> list[Markup]:
    return [tag(name, f"{cell:,}" if isinstance(cell, int) else cell) for cell in row]


def _text(content: object) -> str:
    return content if isinstance(content, str) else str(content)


def _short(value: object) -> object:
    return round(value, 1) if isinstance(value, float) else value
