import gzip
import io
import tarfile

import pytest

from sirius_tasks.scanner.scan import unpacking
from sirius_tasks.scanner.scan.trees import gather


def tar(*members):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as packed:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            packed.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def unpack(folder, files, excluded=()):
    (folder / "tree").mkdir()
    for name, content in files.items():
        (folder / "tree" / name).write_bytes(content)
    tree, gaps = unpacking.unpack(gather([folder / "tree"]), folder / "unpacked", excluded.__contains__)
    return {name: file.read_bytes() for name, file in tree.files.items()}, {gap.path: gap.reason for gap in gaps}


def test_members_of_one_name_are_all_read(tmp_path):
    files, gaps = unpack(tmp_path, {"a.tar": tar(("x", b"1"), ("x", b"2")) + tar(("x", b"3")), "a.tar!x": b"4"})
    assert (sorted(files.values()), gaps) == ([b"", b"1", b"2", b"3", b"4"], {})


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_UNPACKED_BYTES", 1000), ("MAX_UNPACKED_FILES", 1), ("MAX_MEMBER_BYTES", 1000)]
)
def test_an_archive_past_a_limit_is_a_gap_and_an_excluded_one_takes_no_room(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(unpacking, limit, value)
    files, gaps = unpack(tmp_path, {"a.gz": gzip.compress(bytes(2000)), "b.gz": gzip.compress(b"b")}, ["a.gz"])
    assert (files, list(gaps)) == ({"a.gz": b"", "b.gz": b"b"}, ["a.gz"])
