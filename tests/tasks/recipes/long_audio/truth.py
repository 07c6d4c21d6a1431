"""Which options of a released question are true, by the script of its show."""

import json

from avforge.categories.long_audio import LETTERS
from tests.tasks.recipes.long_audio.planted import colour_of, name_of, named_in
from tests.tasks.recipes.long_audio.studio import WORDS


def true_options(item, show):
    planted, asked, options = show.planted, named_in(item["question"]), item["options"]
    own = [each for each in planted if each.code in asked[:1]]
    firsts = {name_of(each.code): each.start for each in reversed(planted)}

    def holds(option):
        match item["aspect"] or item["task"]:
            case "temporal":
                start, end = json.loads(option)
                return any(start <= each.start + 0.1 and each.end - 0.1 <= end for each in own)
            case "semantic" | "causal":
                return option == ", ".join(map(colour_of, asked))
            case "acoustic":
                return option == name_of(planted[planted.index(own[0]) + 1].code)
            case "pitch":
                return option == WORDS[item["language"]]["pitches"][own[0].pitch]
            case "count":
                return int(option) == len(own)
            case "first":
                return firsts[option] == min(map(firsts.get, options))
            case "never":
                return option not in firsts

    return [letter for letter, option in zip(LETTERS, options, strict=True) if holds(option)]
