---
# Each runs in /etc/slurm on its hosts. The rest is what the one finding about it must say.
changes:
  - hosts: [node2]
    script: sed -i s/ConstrainDevices=yes/ConstrainDevices=no/ cgroup.conf
    finds: {check: drift.peers, key: "cgroup.conf:ConstrainDevices", value: "no", expected: "yes"}
  - hosts: [node3]
    script: echo KillWait=90 >>slurm.conf
    finds: {check: drift.peers, key: "slurm.conf:KillWait", value: "90", expected: "30"}
  - hosts: [node3]
    script: sed -i '/1-3.*nvidia\[0-2/{h;d}; /1-3.*nvidia\[3-5/G' gres.conf
    finds: {check: drift.peers, key: "gres.conf:gpu.File", value: "/dev/nvidia3,/dev/nvidia4", expected: "nvidia[0-5]"}
  - hosts: [node2]
    script: rm -r /proc/driver/nvidia/gpus/0000:38:00.0
    finds: {check: drift.peers, key: "gpu:count", value: "5", expected: "6"}
  - hosts: [node1]
    script: sed -i s/580.178/570.86/ /proc/driver/nvidia/version
    finds: {check: drift.peers, key: "gpu:driver", value: 570.86.04, expected: 580.178.04}
  - hosts: [node1]
    script: echo 8 >/sys/bus/pci/devices/0000:18:00.0/current_link_width
    finds: {check: drift.peers, key: "gpu:pcie_width", value: "8 on 0000:18:00.0", expected: "16"}
  - hosts: [node3]
    script: sed -i 's/0, Enabled/0, Disabled/' /usr/local/share/nvidia/0000*
    finds: {check: drift.peers, key: "gpu:ecc", value: Disabled, expected: Enabled}
  - hosts: [node2]
    script: chmod -x prolog
    finds: {check: drift.peers, key: "file:/etc/slurm/prolog", value: mode 644, expected: mode 755}
  - hosts: [node1]
    script: "echo 'sshd: ALL' >>/etc/hosts.allow"
    finds: {check: drift.peers, key: "file:/etc/hosts.allow", value: "sshd: ALL", expected: mode 644}
  - hosts: [node4]
    script: printf x >>/etc/munge/munge.key
    finds: {check: drift.peers, key: "key:munge.key", value: "#", expected: "#"}
  - hosts: [node4]
    script: sed -i s/planted-secret/planted-other/ slurm.conf
    finds: {check: drift.peers, key: "slurm.conf:JobCompPass", value: (hidden), expected: (hidden)}
  # The two nodes of this class are split, and only the baseline can say which one moved.
  - hosts: [node5]
    script: sed -i s/Default/Exclusive_Process/ /usr/local/share/nvidia/0000*
    finds: {check: drift.baseline, key: "gpu:compute_mode", value: Exclusive_Process, expected: Default}
  - hosts: [node4]
    script: sed -i 's/GPU-.*/GPU-exchanged/' /proc/driver/nvidia/gpus/0000:10:00.0/information
    finds: {check: drift.baseline, key: "card:0000:10:00.0", value: GPU-exchanged, expected: GPU-}
  - hosts: [ctl, node1, node2, node3, node4, node5]
    script: echo 99 >/etc/debian_version
    finds: {check: drift.baseline, key: "command:release", value: "99", expected: ""}
  - hosts: [ctl]
    script: sed -i 's/^StoragePass=.*/StoragePass=planted-third/' slurmdbd.conf
    finds: {check: drift.baseline, key: "own-file:/etc/slurm/slurmdbd.conf", value: "#", expected: "#"}
  - hosts: [ctl]
    script: sacctmgr -i modify qos normal set MaxWall=60
    finds: {check: drift.baseline, key: "accounting:QOS normal: max_wall", value: "01:00:00", expected: unset, nodes: []}
  - hosts: [ctl]
    script: sacctmgr -i modify account staff set MaxJobs=7
    finds: {check: drift.declared, key: "accounting:account staff: max_jobs", value: "7", expected: unset, nodes: []}
  - hosts: [node5]
    script: sed -i 's/Count=24/Count=12/' gres.conf
    finds: {check: drift.declared, key: "gres.conf:shard.Count", value: "12", expected: "24"}
  - hosts: [node4]
    script: sed -i s/ConstrainCores=no/ConstrainCores=yes/ cgroup.conf
    finds: {check: drift.declared, key: "cgroup.conf:ConstrainCores", value: "yes", expected: "no"}
  - hosts: [ctl]
    script: scontrol update PartitionName=gpu MaxTime=30
    finds: {check: drift.live, key: "slurm.conf:Partition.gpu.MaxTime", value: unlimited, expected: "00:30:00"}
