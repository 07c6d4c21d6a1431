"""What a writer's words may not say."""

import re
from dataclasses import replace

from avforge.categories.long_audio import check_options
from avforge.core.errors import Reject
from avforge.tasks.recipes.long_audio.question import Desk, Question

_FLAGS = re.IGNORECASE | re.ASCII
_HAN = re.compile("[\u3400-\u9fff]")
_OUR_NOTES = re.compile(
    r"\b(clips?|lines?|segments?) ?#?\d|\bvoice ?\d+\.\d|\b(the|this) (caption|summary|clip)s?\b"
    r"|(片段|声音) ?\d+|第 ?\d+ ?(个片段|行)|[该此本]片段|字幕|摘要",
    _FLAGS,
)
_SPEAKER = re.compile(
    r"(\b(speaker|voice)|说话人|说话者|发言人|讲话人)[ _#]?"
    r"(\d+|(?-i:[A-Z])\b|一(?![直开共边再样般定起个次下会度])|[二三四五甲乙丙丁])",
    _FLAGS,
)
_OF_THE_WHOLE = re.compile(
    r"\b(how (many times|often)|first|last|earliest|latest|final|never|only (time|once))\b"
    r"|多少次|几次|第一次|首次|最先|最早|最晚|最后|从未|从来没|唯一",
    _FLAGS,
)
_QUOTED = re.compile('"[^"]*"|\u201c[^\u201d]{0,1000}\u201d|\u300c[^\u300d]{0,1000}\u300d')


def vetted(question: Question, desk: Desk) -> Question:
    recording, options = desk.recording, question.options(0)
    whole = " ".join([question.text, *options])
    if bool(_HAN.search(_QUOTED.sub("", question.gist) or question.gist)) != (
        recording.language == "zh"
    ):
        raise Reject("wrong_language", f"{question.gist!r} is not in {recording.language}")
    if cited := _OUR_NOTES.search(whole):
        raise Reject("cites_captions", f"a listener cannot know what {cited[0]!r} is")
    if desk.settings.refuse_giveaways:
        check_options(question.text, options, question.right)
    if not (named := [match[0] for match in _SPEAKER.finditer(whole)]):
        return question
    known = {str(turn.speaker) for turn in recording.turns}
    if unknown := [name for name in named if re.sub(r"\D", "", name) not in known]:
        raise Reject("speaker_id", f"{unknown[0]!r} is not one person throughout the recording")
    return replace(question, text=desk.worded("speakers", question=question.text))


def refuse_sweeping(text: str, desk: Desk) -> None:
    """Only a tracking question is checked against every clip, so no other may claim so much."""
    found = _OF_THE_WHOLE.search(_QUOTED.sub("", text))
    if found and (desk.settings.check_every_clip or any(c.gap for c in desk.recording.clips)):
        raise Reject("unchecked_claim", f"{text!r} says {found[0]!r} on the word of a few clips")
