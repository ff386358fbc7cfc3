"""The `clusterproof` command and its lab."""
