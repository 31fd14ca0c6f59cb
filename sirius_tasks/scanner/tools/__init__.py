"""The programs that examine a tree, and how they are run."""
