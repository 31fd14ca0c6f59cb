import pytest

from sirius_tasks.cli.policy_files import read_policy
from sirius_tasks.core.errors import Refused


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"), [("policy.yaml", "limits:\r\n  medium: 3\r\n"), ("POLICY.JSON", '{"limits":\t{"medium": 3}}')]
)
def test_a_policy_is_read_as_editors_save_it(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_policy(tmp_path / name)["limits"] == {"critical": 0, "high": 0, "medium": 3, "low": None, "info": None}


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("policy.yaml", "limits: {medium: 0}\nlimits: {low: 5}", "limits is set twice"),
        ("policy.yaml", "limits: {high: 0, high: 9}", "high is set twice"),
        ("policy.json", '{"block_secrets": true, "block_secrets": false}', "block_secrets is set twice"),
        ("policy.yaml", "limit: {medium: 0}", "limit: Unknown field"),
        ("policy.yaml", "", "no mapping"),
    ],
)
def test_a_file_that_would_loosen_the_policy_unnoticed_is_refused(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    with pytest.raises(Refused, match=complaint):
        read_policy(tmp_path / name)


def test_aliases_that_stand_for_billions_of_values_are_refused(tmp_path):
    lines = ["a0: &a0 {x: 1}", *(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}" for n in range(1, 40))]
    (tmp_path / "policy.yaml").write_text("\n".join(lines))
    with pytest.raises(Refused, match="200,000 values"):
        read_policy(tmp_path / "policy.yaml")
