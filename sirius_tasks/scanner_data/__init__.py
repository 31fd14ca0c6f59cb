"""The data that scans need, advisories and rules, kept in PostgreSQL as numbered generations."""
