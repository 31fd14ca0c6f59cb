import subprocess

import pytest

from sirius_tasks.core.trees import LINK_TO_FILE, LINK_TO_FOLDER, path_matcher, tree_files


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def test_a_checkout_gives_tracked_and_unignored_files(tmp_path):
    names = ["tracked.log", "deleted.py", "new.py", "ignored.log", "é \n.py", "inner/a.py", "inner/b.tmp", "env/x/c.py"]
    write(tmp_path, dict.fromkeys(names, "") | {".gitignore": "*.log\nenv/\n", "inner/.gitignore": "*.tmp\n"})
    git(tmp_path, "init")
    git(tmp_path / "inner", "init")
    git(tmp_path, "add", "--force", "tracked.log", "deleted.py")
    (tmp_path / "deleted.py").unlink()
    (tmp_path / "link.py").symlink_to("new.py")
    expected = {".gitignore", "tracked.log", "new.py", "é \n.py", "inner/a.py", "inner/.gitignore"}
    assert tree_files(tmp_path) == {name: tmp_path / name for name in expected} | {"link.py": LINK_TO_FILE + b"new.py"}
    assert set(tree_files(tmp_path / "env" / "x")) == {"c.py"}


def test_a_checkout_that_ignores_all_but_some_files_is_still_a_checkout(tmp_path):
    write(tmp_path, {".gitignore": "*\n!a.py\n", "a.py": "", ".env": ""})
    git(tmp_path, "init")
    assert set(tree_files(tmp_path)) == {"a.py"}


def test_a_tracked_folder_that_became_a_link_is_not_followed(tmp_path):
    write(tmp_path, {"repo/src/a.py": ""})
    git(tmp_path / "repo", "init")
    git(tmp_path / "repo", "add", ".")
    (tmp_path / "repo/src").rename(tmp_path / "outside")
    (tmp_path / "repo/src").symlink_to(tmp_path / "outside")
    assert tree_files(tmp_path / "repo") == {"src": LINK_TO_FOLDER}


def test_a_checkout_cannot_make_git_run_a_program(tmp_path):
    write(tmp_path, {"a.py": ""})
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "config", "core.fsmonitor", "touch ran")
    assert set(tree_files(tmp_path)) == {"a.py"}
    assert not (tmp_path / "ran").exists()


def test_a_plain_folder_gives_all_its_files(tmp_path):
    write(tmp_path, {".gitignore": "*.py\n", "a.py": "", "sub/.git/config": ""})
    (tmp_path / "link").symlink_to(tmp_path / "sub")
    assert set(tree_files(tmp_path)) == {".gitignore", "a.py"}


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("tests", ["tests", "tests/a.py", "src/tests/a.py"], ["tests.py", "mytests/a.py", "/ci/tests/app/a.py"]),
        ("build/", ["build/a.py", "x/build/a.py"], ["build", "/home/ci/build/a.py", "C:/build/a.py"]),
        ("/build", ["build/a.py", "/build/a.py"], ["x/build/a.py"]),
        ("./src/*.py", ["src/a.py"], ["src/x/a.py", "x/src/a.py"]),
        ("*.min.js", ["a.min.js", "x/\n/a.min.js", "/ci/a.min.js"], ["a.js", "aXminXjs"]),
        ("vendor/**", ["vendor/a/b.go"], ["vendored/a.go"]),
        ("**/gen/?.c", ["gen/é.c", "a/b/gen/x.c", "/ci/gen/x.c"], ["gen/xy.c"]),
        ("app/[id].js", ["app/[id].js"], ["app/i.js"]),
        ("/", [], ["a.py", ""]),
    ],
)
def test_exclusion_patterns(pattern, matched, unmatched):
    assert list(filter(path_matcher([pattern]), matched + unmatched)) == matched
