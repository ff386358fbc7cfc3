"""pytest fixtures for the state of a cluster's nodes, over testinfra's connections."""
