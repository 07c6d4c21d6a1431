"""Ways to sit down at a release: through the command, or at a desk in this process."""

import json
import subprocess
from contextlib import contextmanager

from avforge.review.catalog import Catalog
from avforge.review.desk import Desk, Submission
from avforge.review.sampling import Choice
from tests.benches import AVFORGE

ACCEPT = {"valid": True, "correct": True}
WRONG = {"valid": True, "correct": False}
INVALID = {"valid": False}
MARKUP = "<img src=x onerror=\"document.title='run'\"></textarea><b>bold</b>"


@contextmanager
def reviewing(release, *options, **popen):
    """Yields the page's address and the server, which is killed with no warning."""
    command = [*AVFORGE, "review", release, "--port", 0, "--reviewer", "ana", "--json", *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **popen) as server:
        try:
            yield json.loads(server.stdout.readline())["url"], server
        finally:
            server.kill()


def desk_at(release, **choice):
    return Desk(Catalog(release), Choice(**choice))


def judge(release, item, reviewer="ana", **said):
    desk = desk_at(release, everything=True, splits=("train", "validation", "test"))
    return desk.save(reviewer, item["id"], Submission(**said))


def shifted(item, seconds):
    """A span item's answer, a little earlier."""
    return [{edge: round(time - seconds, 3) for edge, time in s.items()} for s in item["answer"]]
