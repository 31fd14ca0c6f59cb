"""The private stack behind `sirius-tasks up`, and what operators run by hand."""
