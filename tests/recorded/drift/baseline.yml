# A baseline of clusterproof. `clusterproof drift --baseline FILE --accept` writes it anew.
format: 1
cluster: lab
scheduler:
  accounting:
    QOS normal: present
    'QOS normal: description': normal qos default
    account root: present
    'account root: description': default root account
    'account root: organization': root
    'account root: qos': normal
    account staff: present
    'account staff: description': staff
    'account staff: organization': staff
    'account staff: parent': root
    user admin: present
    user admin in account staff: present
    'user admin: admin_level': administrator
    'user admin: default_account': staff
    user alice: present
    user alice in account staff: present
    'user alice: default_account': staff
    user bob: present
    user bob in account staff: present
    'user bob: default_account': staff
    user root: present
    user root in account root: present
    'user root: admin_level': administrator
    'user root: default_account': root
hosts:
  ctl,node[1-3]:
    file:
      /etc/slurm/cli_filter.lua: missing
      /etc/slurm/plugstack.conf: missing
      /etc/slurm/topology.conf: missing
    key:
      munge.key: '#2cbe21de3a16'
    scheduler:
      version: 24.11.5
    slurm.conf:
      AccountingStorageEnforce: associations,limits,qos
      AccountingStorageHost: ctl
      AccountingStorageTRES: gres/gpu,gres/gpu:sim,gres/mps,gres/shard
      AccountingStorageType: accounting_storage/slurmdbd
      AuthType: auth/munge
      ClusterName: lab
      CompleteWait: '0'
      DefaultPartition: gpu
      EnforcePartLimits: all
      GresTypes: gpu,mps,shard
      HealthCheckInterval: '0'
      InactiveLimit: '0'
      KillWait: '30'
      MailProg: /bin/true
      MessageTimeout: '10'
      MinJobAge: '300'
      Node.Gres: gpu:sim:6,mps:600,shard:24 for node[1-3]
      Node.RealMemory: 1000 for node[1-3]
      Node.Shape: 2x8x2 for node[1-3]
      NodeName: node[1-3]
      Partition.gpu.Nodes: node[1-3]
      PartitionName: gpu
      ProctrackType: proctrack/cgroup
      ReturnToService: '2'
      SchedulerType: sched/backfill
      SelectType: select/cons_tres
      SelectTypeParameters: cr_core
      SlurmUser: slurm
      SlurmctldDebug: info
      SlurmctldHost: ctl
      SlurmctldLogFile: /var/log/slurm/slurmctld.log
      SlurmctldPidFile: /run/slurm/slurmctld.pid
      SlurmctldPort: '6817'
      SlurmctldTimeout: '120'
      SlurmdDebug: info
      SlurmdLogFile: /var/log/slurm/slurmd.log
      SlurmdPidFile: /run/slurm/slurmd.pid
      SlurmdPort: '6818'
      SlurmdSpoolDir: /var/spool/slurmd
      SlurmdTimeout: '300'
      SlurmdUser: root
      StateSaveLocation: /var/spool/slurmctld
      TaskPlugin: task/cgroup
      WaitTime: '0'
      file: present
    system:
      kernel: 7.3.0-fc-v793
  node[1-3]:
    card:
      order: 0000:10:00.0 0000:18:00.0 0000:20:00.0 0000:28:00.0 0000:30:00.0 0000:38:00.0
    cgroup.conf:
      AllowedRAMSpace: '100'
      AllowedSwapSpace: '0'
      CgroupMountpoint: /sys/fs/cgroup
      CgroupPlugin: cgroup/v1
      ConstrainCores: 'no'
      ConstrainDevices: 'yes'
      ConstrainRAMSpace: 'no'
      ConstrainSwapSpace: 'no'
      IgnoreSystemd: 'no'
      file: present
    file:
      gres.conf: not a link
    gpu:
      compute_mode: Default
      count: '6'
      driver: 580.178.04
      ecc: Enabled
      mig_instances: '0'
      mig_mode: Disabled
      mig_profiles: none
      missing_devices: none
      model: Simulated GPU
      pcie_width: '16'
      persistence: Enabled
      vbios: 96.00.da.00.0c
    gres.conf:
      AutoDetect: 'off'
      gpu.Cores: |-
        0-7 for /dev/nvidia[0-2]
        8-15 for /dev/nvidia[3-5]
      gpu.File: /dev/nvidia[0-5]
      gpu.Flags: nvidia_gpu_env
      gpu.Type: sim
      mps.Count: '600'
      shard.Count: '24'
    own-file:
      /etc/slurm/slurmdbd.conf: missing
    system:
      cpus: 2 sockets, 16 cores, 32 threads
      numa_nodes: '2'
  ctl:
    file:
      /etc/slurm/job_submit.lua: missing
    own-file:
      /etc/slurm/slurmdbd.conf: '#1fa0b585 (mode 600)'
    system:
      cpus: 1 socket, 2 cores, 2 threads
      numa_nodes: '1'
  node1:
    card:
      '0000:10:00.0': GPU-cf4a15bb-ccde-5e31-a578-ecc46cb6f508
      '0000:18:00.0': GPU-c94ea7af-70b4-5017-9774-ace0b0c5f695
      '0000:20:00.0': GPU-44123171-a87d-5970-95aa-297789b9fcee
      '0000:28:00.0': GPU-7666f055-a182-55f8-872e-5a042d28f9b6
      '0000:30:00.0': GPU-3b1be303-2292-5281-b82a-59dd4c97e873
      '0000:38:00.0': GPU-1f6bea98-e0a0-52ef-8965-6c0ad14d884d
  node2:
    card:
      '0000:10:00.0': GPU-67872275-c017-518c-973e-c099e4ecddd3
      '0000:18:00.0': GPU-5d4c3f9c-ae26-5c3f-a542-6f333c506fbb
      '0000:20:00.0': GPU-633674c3-39b2-548e-a938-c15956dd8360
      '0000:28:00.0': GPU-d726bc04-285d-5131-9423-8659e4fa719e
      '0000:30:00.0': GPU-5f6fa71c-f88e-5c7b-a8de-303fda557f23
      '0000:38:00.0': GPU-c8a1b7fe-1bd5-5375-a207-d0f9e7dc1823
  node3:
    card:
      '0000:10:00.0': GPU-005638db-ef91-5c69-af93-a2786c5e04b2
      '0000:18:00.0': GPU-54c9dd3a-aa90-5abc-98bf-2bb90406b8d3
      '0000:20:00.0': GPU-f1c1875b-a00e-5da5-b5f6-813122926d37
      '0000:28:00.0': GPU-b79ce707-6f3d-5d2b-8087-24723ae3492a
      '0000:30:00.0': GPU-90659fa8-88b5-537c-b8af-cc51aeb4d832
      '0000:38:00.0': GPU-32f3190e-0db0-548d-9a3c-5430953a3fc9
