"""A link or a Git LFS pointer never passes for the file that it stands for."""

import pytest

from sirius_tasks.cli import scan_sources
from sirius_tasks.core.trees import LINK_TO_FILE, tree_files
from sirius_tasks.scanner.scan.trees import gather
from sirius_tasks.schemas.coverage import SkipSchema
from tests.support.git import git
from tests.support.tracking import write_files
from tests.unit.test_submodules import examine

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"
FILES = ("shared/u.py", "shared/LICENSE", "app/main.py", "app/deps.prod", "app/requirements/prod.txt", "app/tool")
FILES += ("app/examples/requirements.txt", "app/node_modules/z/requirements.txt")


def statuses(coverage, word):
    return {path: each.status for each in coverage.unexamined if word in each.reason for path in each.paths}


@pytest.mark.parametrize("is_checkout", [False, True])
@pytest.mark.parametrize(
    ("link", "target", "expected"),
    [
        ("u.py", "../shared/u.py", {"u.py": "gap"}),
        ("requirements.txt", "../shared/LICENSE", {"requirements.txt": "gap"}),
        ("lib", "../shared", {"lib/": "gap"}),
        ("requirements.txt", "deps.prod", {"requirements.txt": "gap"}),
        ("requirements.txt", "examples/requirements.txt", {"requirements.txt": "gap"}),
        ("requirements.txt", "node_modules/z/requirements.txt", {"requirements.txt": "gap"}),
        ("tool.py", "tool", {"tool.py": "gap"}),
        ("LICENSE", "../shared/LICENSE", {"LICENSE": "noted"}),
        ("other.py", "main.py", {}),
        ("requirements.txt", "requirements/prod.txt", {}),
        ("lib", "requirements", {}),
        ("gone.py", "../nowhere.py", {}),
        ("loop.py", "loop.py", {}),
    ],
)
def test_a_link_is_a_gap_if_its_target_is_not_examined_in_its_place(tmp_path, is_checkout, link, target, expected):
    write_files(tmp_path / "repo", dict.fromkeys(FILES, "content"))
    (tmp_path / "repo/app" / link).symlink_to(target)
    if is_checkout:
        git(tmp_path / "repo", "init", "--quiet")
    sent = tree_files(tmp_path / "repo/app")
    stand_ins = {f"app/{name}": each.decode() for name, each in sent.items() if isinstance(each, bytes)}
    files = {name: "content" for name in FILES if name.startswith("app/")}
    assert {f"app/{name}" for name in sent} == {*files, *stand_ins}
    assert "shared" not in "".join(stand_ins.values())

    coverage, _ = examine(tmp_path, files | stand_ins)
    assert statuses(coverage, "link") == expected
    assert [gap.endswith("--skip links --reason WHY") for gap in coverage.gaps] == [True] * ("gap" in expected.values())
    assert {f"app/{name}" for name in gather([tmp_path / "sources/app"]).files} == files.keys()


def test_a_link_into_another_scanned_folder_is_no_gap(tmp_path):
    write_files(tmp_path, {"app/main.py": "", "shared/u.py": "", "shared/v": ""})
    for link, target in (("lib", "../shared"), ("u.py", "../shared/u.py"), ("v.py", "../shared/v")):
        (tmp_path / "app" / link).symlink_to(target)
    sent = scan_sources.collect([str(tmp_path / "app"), str(tmp_path / "shared")]).files
    assert [name for name, each in sent.items() if isinstance(each, bytes)] == ["app/v.py"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_that_was_not_fetched_from_lfs_is_a_gap_unless_it_is_media(tmp_path, newline):
    files = dict.fromkeys(("app/config.zip", "app/main.py", "app/Logo.PNG"), POINTER.replace("\n", newline))
    coverage, _ = examine(tmp_path, files | {"app/README.md": "x"})
    assert statuses(coverage, "LFS") == {"config.zip": "gap", "main.py": "gap", "Logo.PNG": "noted"}
    (gap,) = coverage.gaps
    assert "git lfs pull" in gap
    assert gap.endswith("--skip lfs --reason WHY")


def test_the_policy_can_waive_both(tmp_path):
    skips = [SkipSchema().load({"name": name, "reason": "Scanned apart"}).name for name in ("LFS", "links")]
    coverage, _ = examine(tmp_path, {"app/a.zip": POINTER, "app/b.py": LINK_TO_FILE.decode()}, skips=skips)
    assert coverage.gaps == []
    assert statuses(coverage, "it") == {"a.zip": "skipped", "b.py": "skipped"}


def test_a_file_that_only_starts_like_a_stand_in_is_examined(tmp_path):
    write_files(tmp_path, {"a.png": POINTER + "more", "b.md": LINK_TO_FILE.decode() + "more"})
    assert set(gather([tmp_path]).files) == {"a.png", "b.md"}
