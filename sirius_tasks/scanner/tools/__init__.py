"""The programs that examine a tree: one module per tool, listed in `registry`, and the code that runs them."""
