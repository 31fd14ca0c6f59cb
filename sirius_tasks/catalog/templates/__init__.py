"""What is particular to agent templates."""
