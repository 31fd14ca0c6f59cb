"""Asks a language model about findings, and stores its answers as advice. Advice changes no state and no gate."""
