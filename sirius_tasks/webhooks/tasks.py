"""Importing this module gives a process the webhooks' job kinds and their chore."""

from sirius_tasks.webhooks import delivery, failures

__all__ = ["delivery", "failures"]
