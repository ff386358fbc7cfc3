---
argument_specs:
  main:
    short_description: Name the hosts that differ from their peers, a baseline, the inventory or their own daemons
    description:
      - Reads every host of the play once, and changes nothing on any. It compares by meaning, and writes C(report.json).
      - It also reads the variables of role C(configure), and C(validate_slurm_bin) and C(validate_node_name).
      - The play fails for any verdict but C(pass). C(drift_result) then holds C(verdict) and C(report), its path.
      - In check mode it neither accepts a baseline nor prunes old runs.
    author: The clusterproof maintainers
    examples: |
      - name: Look for drift
        hosts: all
        gather_facts: false
        roles:
          - role: clusterproof.hpc.drift
            drift_files: [/etc/security/limits.conf]
            drift_ignore: ["accounting:user *"]
    options:
      drift_out:
        description: The folder for the results. The default is a new one under C(drift_runs).
        type: str
        default: ""
      drift_runs:
        description: Where new run folders go, and so where the last run is looked for.
        type: str
        default: clusterproof-runs
      drift_keep:
        description: How many drift runs to keep under C(drift_runs), or in a folder that C(drift_out) names each time.
        type: int
        default: 30
      drift_textfile:
        description: Also write the Prometheus textfile here, readable by all.
        type: str
        default: ""
      drift_quiet:
        description: Show only what is new or resolved since the last run.
        type: bool
        default: false
      drift_baseline:
        description: The baseline file, on the controller.
        type: str
        default: ""
      drift_accept:
        description: Save the present state as the baseline. What this run does not see stays as it was.
        type: bool
        default: false
      drift_via:
        description: C(ssh) reads the hosts of the play. C(slurm) reads Slurm's nodes through C(srun), which needs C(become).
        type: str
        default: ssh
      drift_run_prolog:
        description: Read through Slurm although that makes it run the nodes' Prolog, for a job that does not exist.
        type: bool
        default: false
      drift_nodes:
        description: The nodes to read through Slurm, such as C(gpu[001-480]). The default is all.
        type: raw
        default: []
      drift_submit_host:
        description: The inventory host to ask the scheduler from. The default is the first that can.
        type: str
        default: ""
      drift_timeout:
        description: Seconds that a host gets to answer.
        type: int
        default: 120
      drift_min_coverage:
        description: The percentage of hosts that must be fully read for a C(pass).
        type: raw
        default: 100
      drift_class:
        description: A name for the hosts that should be alike, in place of the class that is worked out. Set it for a group.
        type: str
        default: ""
      drift_files:
        description:
          - More files, folders or globs to compare. Each is a path, or has a C(path) and may have C(show) and C(peers).
          - Only a digest leaves the host, unless C(show) is true. With C(peers) false, only the baseline counts.
        type: list
        elements: raw
        default: []
      drift_commands:
        description:
          - Commands whose output to compare. Each has a C(name) and a C(command), which no shell reads.
          - Each may have C(seconds) (20), C(peers), and C(secret), which keeps only a digest of the output.
        type: list
        elements: dict
        default: []
      drift_ignore:
        description: Keys that are never drift, such as C(gpu:vbios). They may hold C(*).
        type: raw
        default: []
      drift_waivers:
        description: Drift that the site accepts. Each has a C(key), a C(reason) and the date it C(expires), and may have C(nodes).
        type: list
        elements: dict
        default: []
