"""Unsafe on purpose, so that a scan has something to find. Do not copy it."""

import hashlib
import subprocess


def archive(folder: str) -> int:
    return subprocess.call(f"tar czf backup.tgz {folder}", shell=True)


def checksum(content: bytes) -> str:
    return hashlib.md5(content).hexdigest()
