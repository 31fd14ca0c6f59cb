"""Durable jobs for a vulnerability-scanning stack."""
