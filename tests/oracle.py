"""Handlers that play a perfect model for every stage, on the films of `selftiming`.

Times come from the beeps in the sound that was sent. A beep's name is looked up by the stamp of
the frame shown at that time, so a picture on another clock than the sound names nothing.
"""

import re
from dataclasses import dataclass, field

from tests.selftiming import _read


@dataclass
class Oracle:
    films: dict = field(default_factory=dict)
    """By number: the film, and the true name of each of its events."""
    narrated: set = field(default_factory=set)

    def knows(self, film, *names):
        self.films[film.number] = film, names
        return film

    def name_at(self, shown):
        film, names = self.films[shown.number]
        named = zip(film.events, names, strict=True)
        return next((name for (a, b), name in named if a <= shown.frame / film.rate < b), None)

    def happenings(self, call):
        """(name, start, end), on the model's clock."""
        found = []
        for start, end in call.beeps:
            _, frame = min(call.frames, key=lambda each: abs(each[0] + 0.25 - (start + end) / 2))
            if name := self.name_at(_read(frame)):
                found.append((name, start, end))
        return found

    def asked_of(self, call):
        """Those that the prompt's first quotation names."""
        label = quoted(call)[0]
        return [{"start": a, "end": b} for name, a, b in self.happenings(call) if name in label]

    def names(self, call):
        return ", ".join(name for name, *_ in self.happenings(call)) or "stripes"

    @property
    def handlers(self):
        def observe(call):
            return {"seen": self.names(call), "heard": self.names(call)}

        return {
            "onset/summarise": lambda call: {"summary": f"There is {self.names(call)}."},
            "onset/rewrite": lambda call: {"question": f'When is "{quoted(call)[0]}" to be heard?'},
            "onset/locate": self._first,
            "span/locate": self._locate,
            "span/observe_clip": observe,
            "span/observe_span": observe,
            "span/judge": _judge,
            "sync/probe": self._probe,
            "next_step/fill": lambda call: {"objects": [self.names(call).split()[-1]]},
            "chain/verify": self._verify,
            "chain/write": lambda call: {"question": "Which chores are done, and when?"},
            "conditioned/verify": self._verify,
            "conditioned/place": self._place,
            "conditioned/answer": lambda call: {"answer": self.names(call)},
            "conditioned/write": _word_conditioned,
            "cross_modal/describe": self._describe,
            "cross_modal/write": lambda call: {"question": f'What goes with "{quoted(call)[0]}"?'},
            "cross_modal/validate": _validate,
        }

    def _first(self, call):
        found = self.asked_of(call)
        return {"heard": bool(found), "seconds": found[0]["start"] if found else None}

    def _locate(self, call):
        # The picture has two frames a second, so the eye is the less exact.
        blur = 0.5 * ("be seen" in call.prompt)
        return {"spans": [span | {"start": span["start"] + blur} for span in self.asked_of(call)]}

    def _probe(self, call):
        narrated = _read(call.frames[0][1]).number in self.narrated
        return {"speech": narrated, "voice_over": narrated, "added_music": False}

    def _verify(self, call):
        start, end = map(float, re.search(r"from ([\d.]+) to ([\d.]+) sec", call.prompt).groups())
        for name, a, b in self.happenings(call):
            if a < end and start < b:
                if name == quoted(call)[0] and max(abs(a - start), abs(b - end)) < 0.06:
                    return {"verdict": "confirmed", "label": "", "when": {"start": 0, "end": 0}}
                return {"verdict": "corrected", "label": name, "when": {"start": a, "end": b}}
        return {"verdict": "rejected"}

    def _place(self, call):
        for name, start, end in self.happenings(call):
            if name in quoted(call)[0]:
                return {"found": True, "label": name, "when": {"start": start, "end": end}}
        return {"found": False}

    def _describe(self, call):
        found, label = self.asked_of(call), quoted(call)[0]
        words = {"seen": f"a {label} flashes", "heard": f"a {label} beeps"}
        return {"count": len(found), "when": found[0] if found else None, **words}


def quoted(call):
    return re.findall(r'"([^"]*)"', call.prompt)


def _judge(call):
    excerpt = call.prompt.partition("one excerpt")[2].partition('Is "')[0]
    return {"presence": "present" if quoted(call)[0] in excerpt else "absent"}


def _word_conditioned(call):
    relation = re.search(r"what happens (\w+) it", call.prompt)[1]
    return {"abstains": False, "question": f'What comes {relation} "{quoted(call)[0]}"?'}


def _validate(call):
    answer = call.prompt.splitlines()[1]
    return {"needs_both": True, "answer_sense": "visual" if "flashes" in answer else "audio"}
