import os
import tempfile

from sirius_tasks.jobs.scratch import remove_abandoned, scratch_folder


def test_only_an_old_folder_that_nobody_holds_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    abandoned, new, foreign = (tmp_path / name for name in ("sirius-tasks-input-old", "sirius-tasks-input-new", "old"))
    for folder in (abandoned, new, foreign):
        (folder / "inner").mkdir(parents=True)
    with scratch_folder() as held:
        for folder in (abandoned, foreign, held):
            os.utime(folder, (0, 0))
        remove_abandoned()
        assert set(tmp_path.iterdir()) == {new, foreign, held}
