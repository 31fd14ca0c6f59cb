from itertools import combinations

import pytest

from sirius_tasks.dependencies.ecosystems import ECOSYSTEMS

# Versions that stand in one word, joined by "=", are equal.
RISING = {
    "PyPI": "0.9-doduo 0.9-eevee 2013d 0.1 1.0.dev1 1.0a1 1.0rc1=1.0c1 1.0=1.0.0=v1.0 1.0+x 1.0.post1=1.0-1 1.10 1!0.1",
    "npm": "0.0.0-0 1.0.0-2 1.0.0-11 1.0.0-A 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0=v1.0.0=1.0.0+b=1.0 1.9.0 1.10.0",
    "Go": "v0.0.0-20190101-abcdef 0.0.0-20200101-0123 v0.1.0 0.1.1-0.20210101-ab 2.0.0=v2.0.0+incompatible",
    "RubyGems": "1.0.a9=1.0.a.9=1.a9 1.0.a10 1.0.beta 1.0-1=1.0.pre.1 1.0.rc1 1.0=1.0.0=1 1.0.0.1 1.2 1.10",
    "Packagist": "dev-main 1.0.0-dev 1.0.0-alpha1=1.0.0a1 1.0.0-BETA2 1.0.0-RC1 1.0.0=v1.0.0 1.0.0-p1 1.0.1 1.10.0",
    "Maven": "1-alpha-1=1a1 1-M2 1.0-rc1=1-CR1 1-SNAPSHOT 1=1.0.Final=1.0.0.RELEASE 1-sp1 1-jre 1-1 1.0.1.RC1 1.0.1",
    "NuGet": "1.0.0-alpha=1.0.0-ALPHA 1.0.0-beta.2 1.0.0-beta.11 1.0=1.0.0.0=1.0.0+x 1.0.0.1-a 1.0.0.1 1.0.01 1.10",
}
SAMPLES = {"PyPI": "pypi", "npm": "semver", "RubyGems": "rubygems"}


def relation(ecosystem, left, right):
    left, right = map(ECOSYSTEMS[ecosystem].key, (left, right))
    [sign] = [sign for sign, holds in (("<", left < right), ("=", left == right), (">", left > right)) if holds]
    return sign


@pytest.mark.parametrize("ecosystem", RISING)
def test_versions_are_ordered_as_their_ecosystem_orders_them(ecosystem):
    ranked = [(rank, each) for rank, word in enumerate(RISING[ecosystem].split()) for each in word.split("=")]
    for (first, left), (second, right) in combinations(ranked, 2):
        assert (left, relation(ecosystem, left, right), right) == (left, "=" if first == second else "<", right)


@pytest.mark.parametrize("ecosystem", sorted(RISING.keys() - {"Go"}))
def test_every_public_pair_is_ordered_rightly(samples, ecosystem):
    lines = (samples / "version-order" / f"{SAMPLES.get(ecosystem, ecosystem.lower())}.txt").read_text().splitlines()
    pairs = [line.split() for line in lines if line.strip() and not line.startswith(("#", "//"))]
    assert len(pairs) > 20
    assert [(left, sign, right) for left, sign, right in pairs if relation(ecosystem, left, right) != sign] == []


@pytest.mark.parametrize("ecosystem", ECOSYSTEMS.values(), ids=ECOSYSTEMS)
def test_what_is_no_version_can_not_be_compared(ecosystem):
    assert ecosystem.can_compare("1.2.3")
    assert not any(map(ecosystem.can_compare, ["", "latest", "${version}", "(devel)", "dev-main", "9" * 5000, "²"]))
