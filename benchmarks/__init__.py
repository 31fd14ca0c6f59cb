"""sirius-tasks beside its peers. Run scripts/benchmark; docs/performance.md has the method and the figures."""
