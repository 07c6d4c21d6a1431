import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.limits.capped import command, under_cap


@pytest.fixture(scope="session")
def capped():
    """Calls a function in a process with little memory. One serves all, as imports are slow."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces RLIMIT_DATA")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        yield lambda *call: child.submit(under_cap, *call).result(300)


@pytest.fixture
def refused(capped):
    def refused(*arguments, code=2):
        ended, message = capped(command, arguments)
        assert ended == code, message
        return message

    return refused
