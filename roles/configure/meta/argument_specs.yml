---
argument_specs:
  main:
    short_description: Bring Slurm's GRES and accounting, or PBS's objects, to what the inventory declares
    description:
      - Checks every node's new files, writes them on all hosts, reloads once, and confirms that the daemons took them.
      - If they did not, it puts the old files back and resumes the nodes that it got drained.
      - It refuses a reload that would change anything else. Playbook C(cleanup) finishes or undoes a run that was stopped.
      - It sets each node's C(Gres=) to go with gres.conf, and adds a new GRES to C(GresTypes) and C(AccountingStorageTRES).
      - With no variables it changes nothing. It needs root, and installs nothing.
    author: The clusterproof maintainers
    examples: |
      - name: Describe the GPUs that the nodes have, and share each through MPS
        hosts: all
        gather_facts: false
        become: true
        roles:
          - role: clusterproof.hpc.configure
            configure_discover: true
            configure_gres: [{name: mps, per_gpu: 100}]
    options:
      configure_gres:
        description: A node's GRES, as option C(gres) of module C(slurm_gres).
        type: list
        elements: dict
        default: []
      configure_discover:
        description: Take a node's GPUs from its hardware.
        type: bool
        default: false
      configure_autodetect:
        description: A node's C(AutoDetect). The default is to leave it.
        type: raw
        default: ""
      configure_allow_fewer_gpus:
        description: Let discovery lower a node's GPU count.
        type: bool
        default: false
      configure_nodes:
        description: By host list of Slurm nodes, C(gres), C(discover) or C(autodetect) in place of the variables above.
        type: dict
        default: {}
      configure_accounting:
        description: The options of module C(slurm_accounting), such as C(accounts), C(users) and C(qos).
        type: dict
        default: {}
      configure_slurm_conf:
        description: Settings for slurm.conf, as option C(settings) of module C(slurm_conf). Hosts may not differ in it.
        type: dict
        default: {}
      configure_slurm_conf_include:
        description: Values that list keys of slurm.conf must include. Hosts may not differ in it.
        type: dict
        default: {}
      configure_cgroup_conf:
        description: Settings for a host's cgroup.conf.
        type: dict
        default: {}
      configure_pbs:
        description:
          - For PBS. C(resources), C(queues) and C(nodes) are the C(items) of those modules, C(server) is the server's
            attributes, and C(hooks) is a list of the options of C(pbs_hook).
        type: dict
        default: {}
      configure_ignore_checks:
        description:
          - Ids of checks that the new files may fail.
          - C(reload.live), C(reload.edits), C(reload.paths) and C(reload.unread) each allow a reload that would be refused.
        type: list
        elements: str
        default: []
      configure_restart:
        description: Restart the daemons where a reload is not enough. Without this, such a change is refused whole.
        type: bool
        default: false
      configure_restart_command:
        description: The command that restarts a daemon, whose name is added to it.
        type: str
        default: systemctl restart
      configure_timeout:
        description: Seconds that the daemons get to take the change.
        type: int
        default: 60
