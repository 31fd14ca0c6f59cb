"""Scans: their publication, findings, triage, gate and artifacts."""
