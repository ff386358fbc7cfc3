"""Which attributes of PBS's objects an admin sets, and which the daemons keep for themselves."""

import re

# What the daemons keep for themselves. The last line comes from the moms, which would lose to a value that was set.
_STATE = re.compile(
    r"state|state_count|total_jobs|hasnodes|jobs|resv|license.*|pbs_version|ntype|pcpus|sharing|last_\w+_time|type"
    r"|server_(state|host)|default_chunk\.ncpus|resources_assigned\..*|FLicenses|current_(aoe|eoe)|Mom|Port|comment"
    r"|maintenance_jobs|in_multivnode_host"
    r"|resources_available\.(arch|host|v?mem|hpmem|ncpus|vnode|cgswap)"
)


def settings_of(attributes: dict[str, str]) -> dict[str, str]:
    """Those that an admin sets. The server works out its own power_provisioning."""
    own = ("power_provisioning",) if "server_state" in attributes else ()
    return {key: value for key, value in attributes.items() if value and key not in own and not _STATE.fullmatch(key)}
