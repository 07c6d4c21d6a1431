"""Scripted models for every stage of long_audio. They know only what a request holds."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tests.tasks.recipes.long_audio.planted import (
    ABSENT,
    CODES,
    COLOURS,
    colour_of,
    decoded,
    language_of,
    name_of,
    named_in,
)

WORDS = {
    "en": {
        "remark": "The {} is {}.",
        "semantic": "What colour is the {}?",
        "acoustic": "Which sound follows the remark on the {}?",
        "paralinguistic": "Pitch of {}?",
        "causal": "Which colours have the {} and the {}?",
        "pitches": {"low": "low", "medium": "medium", "high": "high", None: "whispered"},
    },
    "zh": {
        "remark": "{}是{}的。",
        "semantic": "{}是什么样的?",
        "acoustic": "说到{}之后是什么声音?",
        "paralinguistic": "{}的音调?",
        "causal": "{}和{}分别是什么样的?",
        "pitches": {"low": "低", "medium": "中等", "high": "高", None: "耳语"},
    },
}
_TASKS = {"a fact": "semantic", "a sound or": "acoustic", "of the voice": "paralinguistic"}


def remark(code):
    return WORDS[language_of(code)]["remark"].format(name_of(code), colour_of(code))


def clips_in(prompt):
    """By number, the codes in each of a clip's lines, and whether it is spoken."""
    clips = {}
    for number, text in re.findall(r"^Clip (\d+)\n((?:.+\n)+)", prompt, re.M):
        lines = re.findall(r"^\d+\. .*", text, re.M)
        clips[int(number)] = [(named_in(line)[0], '"' in line, line) for line in lines]
    return clips


def summary_in(prompt):
    """The clips of each code."""
    places = defaultdict(list)
    for name, numbers in re.findall(r"([^\n;()]+) \(clips ([\d, ]+)\);", prompt):
        for code in named_in(name):
            places[code] += map(int, numbers.split(","))
    return places


def options_in(prompt):
    return dict(re.findall(r"^([A-D]): (.*)", prompt, re.M))


@dataclass
class Studio:
    flaws: dict = field(default_factory=dict)
    """By stage, a reply, or a function that makes one of the call and the right reply."""
    _heard: dict = field(default_factory=dict)

    @property
    def handlers(self):
        def flawed(stage):
            right, flaw = getattr(self, stage), self.flaws.get(stage, lambda _, said: said)
            return lambda call: flaw(call, right(call)) if callable(flaw) else flaw

        stages = "caption screen summarise pick_event write find_path track guess listen count"
        named = {f"long_audio/{stage}": flawed(stage) for stage in stages.split()}
        return named | {"transcription": flawed("transcription")}

    def heard(self, call):
        if call.media_id not in self._heard:
            self._heard[call.media_id] = decoded(call.sound)
        return self._heard[call.media_id]

    def perceived(self, call):
        """(code, pitch) of what is heard, or of the transcript where there is no sound."""
        if call.media_id:
            return [(each.code, each.pitch) for each in self.heard(call)]
        return [
            (named_in(line)[0], None) for line in re.findall(r"^\d+-\d+ s.*", call.prompt, re.M)
        ]

    def transcription(self, call):
        return " ".join(remark(each.code) for each in self.heard(call) if each.pitch)

    def caption(self, call):
        said = {"voices": [], "sounds": [], "music": []}
        for each in self.heard(call):
            when = {"start": each.start, "end": each.end}
            if each.pitch:
                voice = {"speaker": "A", "text": remark(each.code), "pitch": each.pitch}
                said["voices"].append(when | voice)
            else:
                said["sounds"].append(when | {"text": name_of(each.code)})
        return said

    def screen(self, call):
        codes = named_in(call.prompt)
        return {"domain": "news", "language": language_of(codes[0]) if codes else "none"}

    def summarise(self, call):
        places = summary_in(call.prompt)
        for number, lines in clips_in(call.prompt).items():
            for code, *_ in lines:
                places[code].append(number)
        notes = (f"{name_of(c)} (clips {', '.join(map(str, at))});" for c, at in places.items())
        return {"summary": " ".join(notes) or "Nothing of note."}

    def pick_event(self, call):
        [lines] = clips_in(call.prompt).values()
        return {"line": len(lines), "event": name_of(lines[-1][0])}

    def write(self, call):
        clips = clips_in(call.prompt)
        task = next((task for sign, task in _TASKS.items() if sign in call.prompt), "causal")
        lines = next(iter(clips.values()))
        number = re.search(r"voice in line (\d+)", call.prompt)
        remarks = [[code for code, spoken, _ in each if spoken] for each in clips.values()]
        code = lines[int(number[1]) - 1][0] if number else remarks[0][0]
        language = language_of(code)
        words, colours, extra = WORDS[language], COLOURS[language], {}
        if task == "semantic":
            answer, options = colour_of(code), colours
        elif task == "acoustic":
            answer = name_of(lines[[line[0] for line in lines].index(code) + 1][0])
            options = _absent(code)
        elif task == "paralinguistic":
            extra = {"pitch": re.search(r"pitch: (\w+)", lines[int(number[1]) - 1][2])[1]}
            extra |= {"loudness": None}
            answer, options = words["pitches"][extra["pitch"]], words["pitches"].values()
        else:
            answer = f"{colour_of(code)}, {colour_of(remarks[-1][0])}"
            options = [f"{one}, {other}" for one in colours[1:4] for other in colours[1:4]]
        question = words[task].format(name_of(code), name_of(remarks[-1][0]))
        wrong = [option for option in options if option != answer]
        return {"question": question, "answer": answer, "distractors": wrong, **extra}

    def find_path(self, call):
        places = summary_in(call.prompt)
        apart, near = map(
            int, re.search(r"least (\d+) clips.*clips (\d+) to", call.prompt).groups()
        )
        if wanted := re.search(r"occurs (\d+) times", call.prompt):
            code = min(
                places, key=lambda c: (len(places[c]) < 2, abs(len(places[c]) - int(wanted[1])))
            )
            at = sorted(set(places[code]))
            return {"clips": [at[0], at[-1]], "idea": name_of(code)}
        busy = sorted({number for numbers in places.values() for number in numbers})
        start = min(busy, key=lambda number: abs(number - near))
        other = min((n for n in busy if abs(n - start) >= apart), key=lambda n: abs(n - start))
        return {"clips": [start, other], "idea": "two remarks"}

    def track(self, call):
        places, clips = summary_in(call.prompt), clips_in(call.prompt)
        if "how many times" in call.prompt:
            [code] = named_in(re.search("which show this: (.*)", call.prompt)[1])
            return {"event": name_of(code), "count": len(places[code])}
        early = next(iter(clips.values()))[0][0]
        away = {code: min(at) - min(places[early]) for code, at in places.items()}
        later = [name_of(code) for code in away if away[code] > 0 and away[code] % 2 == 0][-3:]
        if "occurs first" in call.prompt:
            return {"answer": name_of(early), "distractors": later}
        return {"answer": _absent(early)[0], "distractors": [name_of(early), *later[1:]]}

    def guess(self, call):
        """Sees through a question that spells its answer backwards, and else favours one letter."""
        options = options_in(call.prompt).items()
        return {"answer": next((k for k, text in options if f"({text[::-1]})" in call.prompt), "A")}

    def listen(self, call):
        question = call.prompt.split("\nA: ")[0].splitlines()[-1]
        found, asked = self.perceived(call), named_in(question)
        codes, answer = [code for code, _ in found], None
        if asked and set(asked) <= set(codes):
            words, at = WORDS[language_of(asked[0])], codes.index(asked[0])
            answer = ", ".join(map(colour_of, asked))
            if question.startswith(words["acoustic"].format(name_of(asked[0]))):
                answer = name_of(codes[at + 1])
            elif question.startswith(words["paralinguistic"].format(name_of(asked[0]))):
                answer = words["pitches"][found[at][1]]
        letters = [letter for letter, text in options_in(call.prompt).items() if text == answer]
        return {"answer": next(iter(letters), None)}

    def count(self, call):
        codes = [code for code, _ in self.perceived(call)]
        events = re.findall(r"^\d\. (.*)", call.prompt, re.M)
        return {"counts": [sum(map(codes.count, named_in(event))) for event in events]}


def _absent(code):
    end = CODES // 2 if language_of(code) == "en" else CODES
    return [name_of(each) for each in range(end - ABSENT, end)]
