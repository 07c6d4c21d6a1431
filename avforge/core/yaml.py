"""YAML that users write, measured before it is made into values."""

from collections import Counter
from itertools import chain, count
from pathlib import Path

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.error import YAMLError

from avforge.core.errors import InputError
from avforge.core.limits import MANIFEST_BYTES, NESTING


def read_yaml(file: Path) -> object:
    yaml = YAML(typ="safe", pure=True)
    try:
        MANIFEST_BYTES.check(file.stat().st_size, file)
        with file.open("rb") as stream:
            root = yaml.compose(stream)
        if root is None:
            return None
        _check_written_out(root, file)
        return yaml.constructor.construct_document(root)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{file} {NESTING.excess()}") from None
    # ruamel lets Python's own errors through for a value such as 2027-13-01 or `!!bool x`.
    except (YAMLError, ValueError, LookupError, TypeError, AssertionError, OverflowError) as error:
        raise InputError(f"{file} is not valid YAML: {error}") from None


def _check_written_out(root: Node, file: Path) -> None:
    """An alias counts each time it is used: a few lines of them can stand for gigabytes."""
    size, level = 0, Counter([root])
    for depth in count(1):
        below: Counter[Node] = Counter()
        for node, uses in level.items():
            if isinstance(node, ScalarNode):
                size += uses * max(1, len(node.value.encode()))
                continue
            if depth > NESTING.most:
                raise InputError(f"{file} {NESTING.excess()}")
            size += uses
            for child in chain(*node.value) if isinstance(node, MappingNode) else node.value:
                below[child] += uses
        if not (level := below):
            break
    MANIFEST_BYTES.check(size, f"{file}, with its aliases written out,")
