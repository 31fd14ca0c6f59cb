import gzip
import io
import tarfile
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sirius_tasks.core import archives
from sirius_tasks.core.errors import Refused


def packed(files):
    archive = io.BytesIO()
    archives.pack(files, archive)
    return archive.getvalue()


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


def read(data):
    return {name: content.read() for name, _, content in archives.members(io.BytesIO(data))}


@given(st.dictionaries(st.text("abé \n-", min_size=1, max_size=120), st.binary(max_size=2000), max_size=5))
def test_what_is_packed_comes_back(files):
    assert read(packed(files)) == files


@given(st.data())
def test_archive_that_is_cut_off_is_refused_and_never_read_as_shorter(data):
    whole = packed({"a": b"1" * 3000, "b/c": b"2"})
    with pytest.raises(Refused):
        read(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(st.data())
def test_flipped_bit_is_refused_or_changes_nothing(data):
    files = {"a": bytes(range(256)) * 20, "b/c": b"2"}
    damaged = bytearray(packed(files))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    with suppress(Refused):
        assert read(bytes(damaged)) == files


@pytest.mark.parametrize(
    ("tar", "cause"),
    [
        (header("../out"), "outside"),
        (header("/etc/out"), "outside"),
        (header("a", type=tarfile.SYMTYPE, linkname="/etc"), "no links"),
        (header("a") + header("b", type=tarfile.LNKTYPE, linkname="a"), "no links"),
        (header("a", type=tarfile.FIFOTYPE), "regular files"),
        (header("a") + header("./a"), "twice"),
        (header("a") + header("a/b"), "twice"),
        (header("a/b/c") + header("a//b"), "twice"),
        (header("a/b") + header("a/c") + header("a/c/d/e"), "twice"),
        (header("a/" * 200 + "b"), "100 levels"),
        (header("a", size=2**31), "limit of 1,024 MiB"),
        (header("a") + b"x" * 512 + header("b"), "not a whole"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hostile_archive_is_refused(tmp_path, tar, cause):
    (tmp_path / "in").mkdir()
    with pytest.raises(Refused, match=cause):
        archives.unpack(io.BytesIO(gzip.compress(tar + bytes(1024))), tmp_path / "in")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_huge_extended_header_is_refused_without_being_read():
    bomb = gzip.compress(header("x", type=tarfile.XHDTYPE, size=2**26) + bytes(2**26), compresslevel=1)
    tracemalloc.start()
    with pytest.raises(Refused, match="too long"):
        read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def with_pax(name, records):
    member = tarfile.TarInfo(name)
    member.pax_headers = records
    return member.tobuf(tarfile.PAX_FORMAT)


def check(tar):
    return archives.content_digest(io.BytesIO(gzip.compress(tar + bytes(1024), compresslevel=1)))


def test_deep_names_are_refused_at_the_limit_of_folders_and_cost_little_memory():
    tar = b"".join(header(f"{number}/" + "abcdefghi/" * 98 + "f") for number in range(2100))

    def refuse():
        with pytest.raises(Refused, match="200,000 folders"):
            check(tar)

    assert peak_memory(refuse) < 40 << 20


def test_headers_are_not_kept():
    tar = b"".join(with_pax(str(number), {"comment": "x" * 50_000}) for number in range(200))
    archive = io.BytesIO(gzip.compress(tar + bytes(1024), compresslevel=1))
    assert peak_memory(lambda: archives.content_digest(archive)) < 4 << 20


def test_headers_far_larger_than_their_files_are_refused():
    with pytest.raises(Refused, match="too long"):
        check(b"".join(with_pax(str(number), {"comment": "x" * 60_000}) for number in range(400)))
    with pytest.raises(Refused, match="global headers"):
        check(tarfile.TarInfo.create_pax_global_header({str(key): "x" for key in range(1000)}) + header("a"))


def test_folder_is_packed_without_following_links(tmp_path):
    for name in ("outside", "tree"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    (tmp_path / "tree" / "link").symlink_to(tmp_path / "outside" / "file")
    (tmp_path / "tree" / "folder").symlink_to(tmp_path / "outside")
    assert read(packed(tmp_path / "tree")) == {"file": b"tree"}
    assert read(packed([tmp_path / "tree", tmp_path / "outside" / "file"])) == {
        "tree/file": b"tree",
        "file": b"outside",
    }
    with pytest.raises(Refused, match="both be called file"):
        packed([tmp_path / "tree" / "file", tmp_path / "outside" / "file"])
