"""The private stack that `sirius-tasks up` runs on one machine."""
