import subprocess
import sys

from sirius_tasks.operations.worker import claim_name

CLAIM = "import pathlib; from sirius_tasks.operations.worker import claim_name; print(claim_name(pathlib.Path()))"


def test_workers_of_one_host_get_different_names_and_one_that_ends_frees_its_own(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", CLAIM], cwd=tmp_path, text=True) == "celery\n"
    assert [claim_name(tmp_path) for _ in range(3)] == ["celery", "celery2", "celery3"]
    assert claim_name(tmp_path / "missing") == "celery"
