"""Agent templates and NSE scripts: reading sources, generations, Valkey, notifications."""
