"""Marshmallow schemas: the storage contract, queue messages, job payloads, scanner manifests and API bodies."""
