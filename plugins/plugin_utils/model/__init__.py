"""Snapshots and observations, parsed into what planners and checks ask about."""
