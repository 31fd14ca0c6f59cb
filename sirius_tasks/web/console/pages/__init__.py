"""The console's pages. Each module exposes a `blueprint`, and only calls services and fills templates."""
