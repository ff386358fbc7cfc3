"""What a site's own check imports: `from clusterproof.checks import check, each_node, passed, failed`."""

from ansible_collections.clusterproof.hpc.plugins.plugin_utils.validate.api import *  # noqa: F403
