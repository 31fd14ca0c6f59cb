"""A project's policy, its baseline, and the gate that follows from them."""
