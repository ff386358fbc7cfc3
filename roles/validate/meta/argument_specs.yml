---
argument_specs:
  main:
    short_description: Prove with real jobs that a Slurm or OpenPBS cluster works
    description:
      - Reads every host of the play, submits short jobs from one of them, and writes C(report.json).
      - The play fails for any verdict but C(pass). C(validate_result) then holds C(verdict) and C(report), its path.
      - In check mode the level is C(read-only).
    author: The clusterproof maintainers
    examples: |
      - name: Validate the GPUs
        hosts: all
        gather_facts: false
        roles:
          - role: clusterproof.hpc.validate
            validate_suites: [config, gpu]
            validate_expect: {count: 6}
    options:
      validate_suites:
        description: The suites to run.
        type: list
        elements: str
        default: [config, gpu, runtime, binding, sharing, limits, load, provisioning, site]
      validate_level:
        description:
          - C(read-only) submits nothing, and C(jobs) submits short jobs and changes no setting.
          - C(changes) also makes temporary accounts, QOS and reservations.
        type: str
        default: jobs
      validate_out:
        description: The folder for the results. The default is a new one under C(./clusterproof-runs).
        type: str
        default: ""
      validate_textfile:
        description: Also write the Prometheus textfile here, readable by all.
        type: str
        default: ""
      validate_expect:
        description:
          - The GPUs that a node should have, as C(type), C(count) and C(driver). Each key is optional.
          - C(mounts) lists the file systems that a job must find, and C(memlock) is the least memory that it may lock,
            such as C(16G) or C(unlimited).
          - Set it for a group or a host to expect different things of different nodes.
        type: dict
        default: {}
      validate_nodes:
        description: Test only these Slurm nodes, such as C(gpu[01-16]). They need not be in the inventory.
        type: raw
        default: []
      validate_min_coverage:
        description: The percentage of nodes that must be fully tested for a C(pass).
        type: raw
        default: 100
      validate_deadline:
        description: Seconds to wait in the queue with no job starting. All busy nodes together get this long, once.
        type: int
        default: 300
      validate_submit_host:
        description: The inventory host to submit from. The default is the first with Slurm's commands and no slurmd.
        type: str
        default: ""
      validate_slurm_bin:
        description: The folder that holds C(scontrol) on a host, if it is neither on the PATH nor in a usual place.
        type: str
        default: ""
      validate_node_name:
        description: Which Slurm node a host is, if neither its names nor its address say so.
        type: str
        default: ""
      validate_user:
        description: Whose jobs they are. The default is Ansible's user; any other needs C(become).
        type: str
        default: ""
      validate_partition:
        description: Use this partition or PBS queue, and test only its nodes.
        type: str
        default: ""
      validate_account:
        description: The account for the jobs. The default is the first of the user's that the partition allows.
        type: str
        default: ""
      validate_qos:
        description: The QOS for the jobs. The default is the first of the user's that preempts nothing.
        type: str
        default: ""
      validate_reservation:
        description: An active reservation to run in.
        type: str
        default: ""
      validate_submit_options:
        description: More options for C(salloc) and C(sbatch), or for C(qsub), such as those that a submit filter demands.
        type: raw
        default: []
      validate_wake:
        description: Let jobs wake nodes that are powered down.
        type: bool
        default: false
      validate_reserve:
        description: At level C(changes), reserve the idle nodes when other jobs are waiting, to get past the queue.
        type: bool
        default: true
      validate_drained:
        description: At level C(changes), drained nodes to resume behind a reservation, test, and drain again.
        type: raw
        default: []
      validate_drain_failed:
        description: At level C(changes), drain the nodes that fail by a fault of their own, with the check's id as the reason.
        type: bool
        default: false
      validate_drain_limit:
        description: If more nodes than this would be drained, none is. The default, 0, means 3 nodes, or 2% of the cluster if that is more.
        type: int
        default: 0
      validate_release_passed:
        description: At level C(changes), resume for good those of C(validate_drained) that pass.
        type: bool
        default: false
      validate_load_gpus:
        description: The largest job of suite C(load). The default, 0, means two nodes' worth, up to 32.
        type: int
        default: 0
      validate_load_rounds:
        description: How many times suite C(load) submits its jobs.
        type: int
        default: 1
      validate_provision_nodes:
        description: Under PBS, at level C(changes), two or more idle nodes on which to run the provisioning cases.
        type: raw
        default: []
      validate_provision_hook:
        description: C(stand-in) changes nothing on the nodes but restarts a mom. C(site) is yours, and really re-images them.
        type: str
        default: stand-in
      validate_provision_aoes:
        description: For the site's hook, an C(app) AOE that needs no reboot and an C(os) AOE that does.
        type: dict
        default: {}
      validate_provision_set_aside:
        description: Let the stand-in take the place of the site's provision hook for the run.
        type: bool
        default: false
      validate_site_checks:
        description:
          - Commands to run as a job on each node whose host has them. Each has a C(name) and a C(command), which no shell reads.
          - Each may have C(gpus) (all), C(options) for C(salloc) or C(qsub), C(minutes) (5), C(rc) (0), a C(pattern) and a C(fix).
        type: list
        elements: dict
        default: []
      validate_check_files:
        description: Python files on the controller that hold checks of your own. They belong to suite C(site).
        type: raw
        default: []
      validate_waivers:
        description:
          - Failures and warnings that the site accepts. Each has a C(check), a C(reason) and the date it C(expires).
          - Each covers the hosts that have it, or those of them in its C(nodes). The check may hold C(*).
        type: list
        elements: dict
        default: []
