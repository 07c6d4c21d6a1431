"""Which option of a multiple-choice question a response picks. In doubt, none."""

import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from avforge.core.labels import normal_form
from avforge.scoring.parsing import Invalid

_MARKUP = re.compile(r"[*`$]|\\(?:text|mathrm|textbf)\b|</?answer>")
_ALONE = re.compile(r"\W{0,4}([A-Za-z])\W{0,4}")
_OPEN = r"""[ :="'(\[{\u3010\u300c]{0,8}"""
# A capital that stands alone, and is not the article in "A dog barks".
_LETTER = r"(?!A (?!(?:because|since|as|is|or|and)\b)[a-z])([A-Z])(?![A-Za-z0-9]|['.-][A-Za-z])"
_MORE = r"(?:,? (?:and )?[A-Z]\b){1,9}"
_WRONG = r"(?:wrong|incorrect|not)\b"
_OTHER = (
    rf"(?:(?!{_MORE} (?:is|are) {_WRONG})"
    rf"[)\]]? ?(?:,|/|&|\u3001|,? ?or|,? ?and|或者?|和){_OPEN}(?!I\b){_LETTER})?"
)
_NAMED = rf"{_OPEN}(?:(?i:option)|选项)?{_OPEN}(?<![A-Za-z]){_LETTER}{_OTHER}"
_IS = r"(?i: is| would be| should be| must be)?"
# From the most deliberate way to state a choice to the least. The first that occurs decides.
_STATEMENTS = (
    re.compile(rf"(?:(?i:final answer){_IS}|最终答案[是为]?|\\boxed){_NAMED}"),
    re.compile(
        rf"(?:(?i:\banswer|\b(?:correct|best|right) (?:option|choice)){_IS}"
        rf"|(?i:\bI(?: would| will|'d|'ll)? (?:choose|pick|select|go with))"
        rf"|(?:答案|正确的?选项)(?:应该?)?[是为]?|选择?){_NAMED}"
    ),
    re.compile(rf"(?<![A-Za-z]){_LETTER}\)? is (?:the )?(?:correct|right|best)\b"),
    re.compile(rf"^[(\[]?{_LETTER}{_OTHER}(?:[.:)\]\u3001\u3002,]| - |$)", re.MULTILINE),
)
_MENTION = re.compile(rf"(?:(?i:\boption|\bchoice|\bit's|\bit is)|选项|\((?=[A-Z]\))){_NAMED}")
_LABELLED = re.compile(r"[(\[]?([A-Z])[.:)\]\u3001] ?(.+)")
_DOUBT = re.compile(
    r"(?i)\b(?:not|no|never|neither|cannot|unable|wrong|incorrect|or)\b|n't\b|[不没非或]|无法|错"
)
# A statement does not count if it is denied or supposed, or if its letter is then called wrong.
_CLAUSE = re.compile(
    r"(?i)[.,;:!?>\n\u3002\u2013\u2014\u2192]| - |\b(?:so|but|and|which|therefore|thus|hence)\b"
)
_CLAUSE_REACH = 80
_DENIED = re.compile(
    r"(?i)\b(?:not|cannot|neither|nor|whether)\b|n't\b|[不没](?![错过如妨])\w{0,2}$"
)
_SUPPOSED = re.compile(r"(?i)\bif (?!I\b)[^.;!?\n]*\b(?:were|was|had)\b[^.;!?\n]*$")
_CALLED_WRONG = re.compile(rf"[.)]? is {_WRONG}")
# The letter heads a list of wrong ones, unless a verb has just named it as the answer.
_LISTED_WRONG = re.compile(rf"{_MORE}[.)]? are {_WRONG}")
_VERB = re.compile(r"(?i)\b(?:is|be|choose|pick|select|with)\b")


def chosen(text: str, options: Sequence[str]) -> str:
    """The letter that the text states, or else that of the one option which it quotes."""
    letters = ascii_uppercase[: len(options)]
    text = _MARKUP.sub("", normal_form(text)).replace("\u2019", "'").strip()
    if (alone := _ALONE.fullmatch(text)) and alone[1].upper() in letters:
        return alone[1].upper()
    wordings = dict(zip(letters, map(_plain, options), strict=True))
    if same := _worded(text, wordings):
        return _only(same)
    if labelled := _LABELLED.fullmatch(text):
        worded = _worded(labelled[2], wordings)
        if worded and labelled[1] not in worded:
            raise Invalid("the letter and the text are of different options")
    joined = re.sub(r"(?<=:)\s+", " ", text)
    for statement in _STATEMENTS:
        if stated := _letters(filter(_is_meant, statement.finditer(joined)), letters):
            return _only(stated)
    quoted, rest = _quoted(_plain(text), wordings)
    picked = _only(quoted | _letters(_MENTION.finditer(text), letters))
    if _DOUBT.search(rest):
        raise Invalid("an option is named, but not clearly chosen")
    return picked


def _plain(text: str) -> str:
    text = " ".join(_MARKUP.sub("", normal_form(text)).casefold().split())
    return text.replace("\u2019", "'").strip("\"' ").rstrip(".!\u3002")


def _worded(text: str, wordings: dict[str, str]) -> set[str]:
    plain = _plain(text)
    return {letter for letter, wording in wordings.items() if wording == plain}


def _is_meant(stated: re.Match[str]) -> bool:
    text, start, end = stated.string, stated.start(), stated.end(1)
    before, lead = text[max(0, start - _CLAUSE_REACH) : start], text[start : stated.start(1)]
    supposed = "would" in lead and _SUPPOSED.search(before)
    # `Answer: B` and `\boxed{B}` are no part of the sentence before them.
    denied = {":", "{"}.isdisjoint(lead) and _DENIED.search(_CLAUSE.split(before)[-1])
    listed = not _VERB.search(lead) and _LISTED_WRONG.match(text, end)
    return not (supposed or denied or listed or _CALLED_WRONG.match(text, end))


def _letters(matches: Iterable[re.Match[str]], letters: str) -> set[str]:
    return {each for found in matches for each in found.groups()} & set(letters)


def _quoted(text: str, wordings: dict[str, str]) -> tuple[set[str], str]:
    """The options that occur whole, and the rest of the text. `A dog` is not in `A dog barks`."""
    found = set()
    for letter, wording in sorted(wordings.items(), key=lambda option: -len(option[1])):
        if wording and wording in text:
            whole = rf"(?<![a-z\d])(?<!\d[.:,]){re.escape(wording)}(?![a-z\d]|[.:,]\d)"
            text, count = re.subn(whole, " ", text)
            found |= {letter} if count else set()
    return found, text


def _only(letters: set[str]) -> str:
    if len(letters) != 1:
        raise Invalid("several options" if letters else "no option")
    return letters.pop()
