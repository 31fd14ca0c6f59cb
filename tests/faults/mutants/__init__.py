"""Modules that break the product on purpose. Workers load one through IMPORTS, and the checker must notice."""
