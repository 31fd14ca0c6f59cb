"""The events about a project's main ref that webhooks can ask for."""
