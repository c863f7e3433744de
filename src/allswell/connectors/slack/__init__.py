"""Slack: a source, a destination, and approval buttons."""
