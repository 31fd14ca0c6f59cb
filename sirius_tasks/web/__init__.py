"""The HTTP API and the console: thin layers over the engine and the families, with no rules of their own."""
