"""Keeps agent templates and NSE scripts in Valkey, with their history in PostgreSQL.

An *envelope* is the Valkey value that holds one template or script. Meta records and manifests are derived from the
envelopes. A *generation* is one numbered state of a catalog, and a *marker* is a random value in Valkey that names the
generation it holds. A *source* is a folder or git URL, and owns the entries that it brought.
"""
