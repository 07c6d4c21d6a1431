"""Downloads missing videos to where their converters will find them."""

from avforge.tasks.fetch.jobs import Outcome, Refusal
from avforge.tasks.fetch.run import FetchReport, dead_list, fetch
from avforge.tasks.fetch.searching import Searched, search

__all__ = ["FetchReport", "Outcome", "Refusal", "Searched", "dead_list", "fetch", "search"]
