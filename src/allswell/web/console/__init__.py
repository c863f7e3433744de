"""The web console: pages rendered on the server, and forms that record a person's decisions."""

from allswell.web.console.access import Access
from allswell.web.console.app import Console

__all__ = ["Access", "Console"]
