"""Running `async def` kinds: many jobs at once in one pool process, on the same transitions as plain kinds."""
