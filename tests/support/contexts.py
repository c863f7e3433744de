from allswell.network import Allowlist
from allswell.protocols.context import Context


def context_for(home, clock, *parts):
    """What a run would lend these connectors, models or tool entries."""
    return Context("morning", home, clock, lambda: Allowlist(url for part in parts for url in part.urls()))
