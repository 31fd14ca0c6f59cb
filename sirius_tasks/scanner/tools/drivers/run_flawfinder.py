"""Runs Flawfinder with this script's arguments. Its errors get the name of the file, which it leaves out."""

import sys

import flawfinder


def _error_with_file(message: str) -> None:
    print(f"{flawfinder.filename}: {message}", file=sys.stderr)


if __name__ == "__main__":
    flawfinder.error = _error_with_file
    sys.exit(flawfinder.main())
