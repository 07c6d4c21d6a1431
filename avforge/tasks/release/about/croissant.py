"""A release described in Croissant 1.1, with the fields of its responsible-AI extension."""

import json
import re
from typing import Any

from avforge.categories import CATEGORIES
from avforge.core.release import items_path
from avforge.tasks.release.about.card import BIASES, PEOPLE
from avforge.tasks.release.about.census import Facts
from avforge.tasks.release.tables import item_columns

_TERMS = (
    *("arrayShape", "citeAs", "column", "containedIn", "equivalentProperty", "extract", "field"),
    *("fileObject", "fileProperty", "fileSet", "format", "includes", "isArray", "isLiveDataset"),
    *("jsonPath", "key", "md5", "parentField", "path", "recordSet", "references", "regex"),
    *("repeated", "replace", "samplingRate", "separator", "source", "subField", "transform"),
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
    **{term: {"@container": "@language"} for term in ("name", "description")},
    **{term: f"cr:{term}" for term in _TERMS},
}
_TYPES = {str: "sc:Text", list: "sc:Text", int: "sc:Integer", float: "cr:Float64"}
_MEDIA = {"mp4": "video/mp4", "flac": "audio/flac"}


def croissant(facts: Facts) -> str:
    release, about = facts.release, facts.about
    tables = {
        (name, split): items_path(name, split)
        for name, splits in release.counts.items()
        for split in splits
    }
    suffixes = {path.rpartition(".")[2] for path in release.files}
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": release.name,
        "description": " ".join([facts.description, *release.changes]),
        "license": sorted({each.license for each in facts.terms}),
        "url": about.url or "./",
        "creator": {"@type": "sc:Organization", "name": about.creator or release.name},
        "citeAs": about.citation or f"{release.name} {release.version}",
        "datePublished": release.created[:10],
        "version": f"{int(re.sub(r'[^0-9]', '', release.version) or 0)}.0.0",
        "rai:dataCollection": " ".join(
            f"{each.dataset}: {each.videos:,} videos{f', by {each.credit}' if each.credit else ''}."
            for each in facts.terms
        ),
        "rai:dataAnnotationProtocol": " ".join(
            f"{name}: {CATEGORIES.get(name).method}" for name in release.counts
        ),
        "rai:machineAnnotationTools": ["avforge", *sorted({name for _, name in facts.models})],
        "rai:dataLimitations": facts.limits,
        "rai:dataBiases": [BIASES],
        "rai:personalSensitiveInformation": [PEOPLE],
        "distribution": [
            *(_file(path, release.files[path]) for path in tables.values()),
            *(_file_set(suffix) for suffix in _MEDIA if suffix in suffixes),
        ],
        "recordSet": [_records(name, split, path) for (name, split), path in tables.items()],
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _file(path: str, checksum: str) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "contentUrl": path,
        "encodingFormat": "application/x-parquet",
        "sha256": checksum,
    }


def _file_set(suffix: str) -> dict[str, Any]:
    """mlcroissant cannot read these formats, so records give their paths as text."""
    return {
        "@type": "cr:FileSet",
        "@id": f"media-{suffix}",
        "encodingFormat": _MEDIA[suffix],
        "includes": f"media/*.{suffix}",
    }


def _records(category: str, split: str, path: str) -> dict[str, Any]:
    name = f"{category}_{split}"
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column}",
            "dataType": _TYPES[kind],
            **({"isArray": True, "arrayShape": "-1"} if kind is list else {}),
            "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
        }
        for column, kind in item_columns(CATEGORIES.get(category)).items()
    ]
    return {"@type": "cr:RecordSet", "@id": name, "key": {"@id": f"{name}/id"}, "field": fields}
