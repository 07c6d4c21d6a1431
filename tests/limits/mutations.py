"""Good input with a few things wrong, which gets further into a parser than noise does."""

import json

from hypothesis import strategies as st

TEXTS = (
    *("", " ", "-", "0", "-1", "1e999", "1e300", "nan", "9" * 400, "9" * 5000, "1:99", "1,234"),
    *("\0", "\u00b2", "\u0663", "\u2028", "\ufeff", "\u202e", "\U0001f600", "~x", "..", "/", "_"),
    *('"', "'", ",", ";", "\t", "\n", "\r", "[", "]", "{", "}", ":", "&", "*", "\\", "\\ud800"),
)
_SCALARS = st.sampled_from(
    (*TEXTS, "\ud800", '["\\ud800"]', None, True, 0, -1, 1, 10**400, 1e300, 5e-324, 0.5)
) | st.sampled_from((float("nan"), float("inf")))
_VALUES = st.one_of(
    _SCALARS,
    st.lists(_SCALARS, max_size=3),
    st.dictionaries(st.sampled_from(("", "a", "\ud800")), _SCALARS, max_size=2),
)


@st.composite
def spliced(draw, sample, texts=TEXTS):
    """Of bytes, or of text."""
    pieces = st.sampled_from(texts)
    if isinstance(sample, bytes):
        pieces = pieces.map(str.encode) | st.binary(min_size=1, max_size=4)
    for _ in range(draw(st.integers(1, 3))):
        at, piece = draw(st.sampled_from(range(len(sample) + 1))), draw(pieces)
        # As many as are put in keeps the offsets of a binary format.
        dropped = draw(st.sampled_from((0, 1, 3, len(piece), len(piece), 40)))
        sample = sample[:at] + piece + sample[at + dropped :]
    return sample


@st.composite
def altered(draw, document):
    """With values replaced or dropped, at any depth."""
    holder = [json.loads(json.dumps(document))]
    for _ in range(draw(st.integers(1, 3))):
        parent, key = draw(st.sampled_from(list(_places(holder))))
        if parent is holder or draw(st.integers(0, 4)):
            parent[key] = draw(_VALUES)
        else:
            del parent[key]
    return holder[0]


def damaged(sample):
    """A file's bytes. Anything but text and bytes is saved as JSON."""
    if isinstance(sample, str | bytes):
        return spliced(sample.encode() if isinstance(sample, str) else sample)
    return altered(sample).map(json.dumps).map(str.encode) | damaged(json.dumps(sample))


def _places(value):
    keys = range(len(value)) if isinstance(value, list) else value if type(value) is dict else ()
    for key in keys:
        yield from _places(value[key])
        yield value, key
