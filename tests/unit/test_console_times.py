"""Lengths of time as the console writes them."""

import pytest

from sirius_tasks.web.console.formatting import duration, period


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.25, "250 ms"), (59, "59 s"), (3599, "1 h"), (86399, "1 d"), (3 * 86400 - 1, "3 d")]
)
def test_a_measured_length_is_rounded_to_the_nearest(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(("seconds", "text"), [(0.5, "0.5 s"), (5400, "90 min"), (129600, "36 h"), (86400, "1 d")])
def test_a_length_that_someone_set_is_exact(seconds, text):
    assert period(seconds) == text
