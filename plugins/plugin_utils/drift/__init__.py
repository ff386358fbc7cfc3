"""From snapshots to facts, and from facts to what differs."""
