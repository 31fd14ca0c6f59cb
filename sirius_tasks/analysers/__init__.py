"""The analysers that `tools install` adds, and Semgrep's rules. The CLI, workers and the scanner all use this."""
