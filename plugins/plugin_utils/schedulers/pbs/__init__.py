"""A PBS cluster, from what pbsnodes, qstat and qmgr print."""
