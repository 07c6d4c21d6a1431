"""Writes small datasets, and reads conversions back as plain values."""

import json
from collections import Counter

from avforge.converters import convert
from avforge.core.manifest import SourceEntry

HEADER = "video,start,end,label\n"


def lay_out(root, files):
    """Text and bytes are written as they are, and anything else as JSON."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def converted(dataset, **fields):
    conversion = convert(SourceEntry(dataset=dataset, **fields), where="m.yaml: sources[0]")
    assert conversion.rows == conversion.kept + len(conversion.rejections)
    return conversion


def official(dataset, root, files):
    return converted(dataset, root=lay_out(root, files))


def table(folder, content, name="t.csv", **fields):
    return converted("table", annotations=lay_out(folder, {name: content}) / name, **fields)


def by_id(conversion):
    return {source.video_id: source for source in conversion.sources}


def timed(records):
    return [(each.label, each.span.start, each.span.end) for each in records]


def reasons(conversion):
    return Counter(rejection.reason for rejection in conversion.rejections)
