"""What happens after the gate: decisions that expire, views across projects, and pruning of old scans."""
