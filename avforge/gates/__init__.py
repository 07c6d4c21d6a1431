"""Pure checks of records and measurements. Each raises Reject, with the reason."""

from avforge.gates.clips import check_clips
from avforge.gates.items import check_bundle
from avforge.gates.leaks import leaks
from avforge.gates.videos import check_annotated, check_video

__all__ = ["check_annotated", "check_bundle", "check_clips", "check_video", "leaks"]
