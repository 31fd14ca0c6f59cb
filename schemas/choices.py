"""One of a fixed set of words."""

from collections.abc import Iterable

from marshmallow import validate


def one_of(choices: Iterable[str]) -> validate.OneOf:
    """Quotes the start of the word that it refuses, so that a typing mistake shows."""
    return validate.OneOf(tuple(choices), error='"{input:.80}" is not one of {choices}.')
