"""As much of H.264's framing as joining two encoders' packets needs (ITU-T H.264, 7.3)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

import av
from av.bitstream import BitStreamFilterContext

from avforge.core.errors import Reject

Unit: TypeAlias = bytes
"""A NAL unit, with no start code or length before it."""

OWN_SET_ID = 7
"""Our frames name parameter sets of this id, and copied frames keep their source's."""
_SEQUENCE_IDS = 32

_SLICE, _IDR, _SEQUENCE_SET, _PICTURE_SET = 1, 5, 7, 8
_BASELINE, _MAIN, _HIGH = 66, 77, 100
_LENGTH_BYTES = 4
_START_CODE = b"\0\0\1"


def units_of(sample: bytes) -> Iterator[Unit]:
    """The units of an MP4 or Matroska packet."""
    start = 0
    while start < len(sample):
        start += _LENGTH_BYTES
        end = start + int.from_bytes(sample[start - _LENGTH_BYTES : start])
        unit = sample[start:end].rstrip(b"\0")
        # An encoder escapes every run of zeros, and a hole in a download is full of them.
        if end > len(sample) or not unit or b"\0\0\0" in unit:
            raise Reject("undecodable", "a picture packet is damaged")
        yield unit
        start = end


def units_after_start_codes(stream: bytes) -> list[Unit]:
    """The units of what an encoder puts out."""
    return [unit.rstrip(b"\0") for unit in stream.split(_START_CODE)[1:]]


def sample_of(units: Iterable[Unit], sets: tuple[Unit, ...]) -> bytes:
    """A packet of the slices alone. Other units can carry captions, or name the encoder."""
    parts: list[bytes] = []
    for unit in units:
        if _kind(unit) in (_SLICE, _IDR):
            parts += len(unit).to_bytes(_LENGTH_BYTES), unit
        elif _kind(unit) in (_SEQUENCE_SET, _PICTURE_SET) and unit not in sets:
            raise Reject("undecodable", "the picture's parameter sets change")
    return b"".join(parts)


def is_idr(sample: bytes) -> bool:
    """Whether decoding can start here, with no frame left over from before."""
    return _IDR in map(_kind, units_of(sample))


def set_id_of(sample: bytes) -> int:
    """The picture parameter set that a packet's frame names."""
    for unit in units_of(sample):
        if _kind(unit) in (_SLICE, _IDR):
            return _golomb(unit[1:], skip=2)
    raise Reject("undecodable", "a picture packet holds no frame")


def sets_of(record: bytes) -> tuple[Unit, ...]:
    """The parameter sets in an `avcC` record (ISO/IEC 14496-15). None if it is anything else."""
    if len(record) < 7 or record[0] != 1 or record[4] % 4 + 1 != _LENGTH_BYTES:
        return ()
    sets, at = [], 5
    for mask in (0x1F, 0xFF):
        count, at = int.from_bytes(record[at : at + 1]) & mask, at + 1
        for _ in range(count):
            end = at + 2 + int.from_bytes(record[at : at + 2])
            sets.append(record[at + 2 : end].rstrip(b"\0"))
            at = end
    return tuple(sets) if all(sets) else ()


def can_join(sets: tuple[Unit, ...]) -> bool:
    """Whether frames with these sets can lie between ours, in a file that browsers play."""
    sequences, pictures = _of_kind(sets, _SEQUENCE_SET), _of_kind(sets, _PICTURE_SET)
    playable = all(len(unit) > 4 and unit[1] in (_BASELINE, _MAIN, _HIGH) for unit in sequences)
    return bool(sequences and pictures) and playable and free_id(sets) < _SEQUENCE_IDS - 1


def free_id(sets: Sequence[Unit]) -> int:
    """Ours, or the next if it is taken, as in a released clip that is cut again."""
    taken = {_golomb(unit[4:]) for unit in _of_kind(sets, _SEQUENCE_SET)}
    taken |= {_golomb(unit[1:]) for unit in _of_kind(sets, _PICTURE_SET)}
    return next(number for number in itertools.count(OWN_SET_ID) if number not in taken)


def described(
    sets: Iterable[Unit], rate: Fraction = Fraction(1), colour: tuple[int, int, int] = (2, 2, 2)
) -> list[Unit]:
    """The sets with this rate and these colours, on which decoding does not depend."""
    matrix, primaries, transfer = colour
    rewrite = BitStreamFilterContext(
        "h264_metadata=sample_aspect_ratio=1/1:video_format=5:video_full_range_flag=0"
        f":matrix_coefficients={matrix}:colour_primaries={primaries}"
        f":transfer_characteristics={transfer}:tick_rate={2 * rate}",
        "h264",
    )
    try:
        [packet] = rewrite.filter(av.Packet(b"".join(_START_CODE + unit for unit in sets)))
    except av.FFmpegError as error:
        raise Reject("undecodable", "the picture's parameter sets are damaged") from error
    return units_after_start_codes(bytes(packet))


def record_of(sets: Iterable[Unit], rate: Fraction, colour: tuple[int, int, int]) -> bytes:
    """An `avcC` record in which every set describes the picture in the same words.

    ffmpeg rebuilds its filters, and so loses count of frames, if the description changes.
    """
    alike = described(sets, rate, colour)
    sequences, pictures = _of_kind(alike, _SEQUENCE_SET), _of_kind(alike, _PICTURE_SET)
    level = max(unit[3] for unit in sequences)
    return b"".join(
        [
            bytes([1, _HIGH, 0, level, 0xFF, 0xE0 | len(sequences)]),
            *(len(unit).to_bytes(2) + unit for unit in sequences),
            bytes([len(pictures)]),
            *(len(unit).to_bytes(2) + unit for unit in pictures),
            bytes([0xFD, 0xF8, 0xF8, 0]),  # 4:2:0, 8 bits, no extensions
        ]
    )


def _kind(unit: Unit) -> int:
    return unit[0] & 0x1F


def _of_kind(units: Iterable[Unit], kind: int) -> list[Unit]:
    return [unit for unit in units if _kind(unit) == kind]


def _golomb(data: bytes, skip: int = 0) -> int:
    """An exponential-Golomb number at the start of a header, after `skip` others."""
    bits = f"{int.from_bytes(data[:8].ljust(8, bytes([255]))):064b}"
    for _ in range(skip):
        bits = bits[2 * bits.find("1") + 1 :]
    return int(bits[: 2 * bits.find("1") + 1] or "0", 2) - 1
