---
# Each fault has shell scripts, run in /etc/slurm `everywhere`, on one `node` or on `ctl`, and may `restart` Slurm.
# `caught_by` is the check whose headline must name it, and `says` a part of that headline. The tests hold it to both.

constrain-devices-off:
  about: ConstrainDevices=no in cgroup.conf
  node: sed -i 's/ConstrainDevices=yes/ConstrainDevices=no/' cgroup.conf
  restart: true
  caught_by: gpu.isolation
  says: ConstrainDevices is off

cores-swapped:
  about: Cores= in gres.conf names the other socket
  gpu_sockets: 2
  node: |
    cores=($(grep -o 'Cores=[0-9-]*' gres.conf))
    sed -i "s/${cores[0]} /FIRST /; s/${cores[1]} /${cores[0]} /; s/FIRST /${cores[1]} /" gres.conf
  restart: true
  caught_by: binding.cores
  says: wrong socket

device-removed:
  about: a GPU's device file is gone
  node: rm /dev/nvidia{{ shape.gpus - 1 }}
  caught_by: gpu.devices
  says: is missing

surplus-gpus:
  about: gres.conf lists more GPUs than slurm.conf
  gpus: 2
  of_node: true
  everywhere: |
    {% set fewer = shape.gpus * 2 // 3 %}
    line=$(grep ^NodeName= slurm.conf | cut -d' ' -f2-)
    for node in {{ shape.node_names | join(' ') }}; do echo "NodeName=$node $line"; done >nodes
    sed -i '/^NodeName={{ node }} /s/gpu:sim:[0-9]*/gpu:sim:{{ fewer }}/' nodes
    sed -i -e '/^NodeName=/{r nodes' -e 'd}' slurm.conf
    rm nodes
  restart: true
  caught_by: gpu.count
  says: gres.conf lists

too-few-gpus:
  about: gres.conf lists fewer GPUs than slurm.conf
  gpu_sockets: 2
  node: sed -i '0,/Name=gpu/{/Name=gpu/d}' gres.conf
  restart: true
  caught_by: gpu.count
  says: but Slurm expects

gpu-off-bus:
  about: a GPU has fallen off the bus
  gpus: 2
  node: rm -r $(ls -d /proc/driver/nvidia/gpus/* | tail -1)
  caught_by: gpu.count
  says: the driver sees

driver-unloaded:
  about: the GPU driver is not loaded
  node: rm -r /proc/driver/nvidia
  caught_by: gpu.driver
  says: no GPU driver

driver-mismatch:
  about: nvidia-smi fails, as after a driver upgrade with no reboot
  node: |
    printf '#!/bin/sh\necho "Failed to initialize NVML: Driver/library version mismatch"\nexit 18\n' >/usr/local/bin/nvidia-smi
    chmod +x /usr/local/bin/nvidia-smi
  caught_by: gpu.driver
  says: does not answer

device-mode:
  about: only root may open the GPUs
  node: chmod 600 /dev/nvidia*
  caught_by: gpu.opened
  says: can open 0

wrong-vendor-flag:
  about: gres.conf sets AMD's variable on NVIDIA cards
  node: sed -i s/nvidia_gpu_env/amd_gpu_env/ gres.conf
  restart: true
  caught_by: gpu.environment
  says: CUDA_VISIBLE_DEVICES lists 0

partition-down:
  about: the only partition is down
  ctl: scontrol update PartitionName=gpu State=DOWN
  caught_by: node.partition
  says: no partition that can run jobs

limits-not-enforced:
  about: a GPU limit is set, and AccountingStorageEnforce lacks limits
  everywhere: sed -i 's/^AccountingStorageEnforce=.*/AccountingStorageEnforce=associations,qos/' slurm.conf
  ctl: sacctmgr -i modify user alice set MaxTRES=gres/gpu=2,gres/mps=100,gres/shard=4
  restart: true
  caught_by: limits.enforced
  says: lacks limits

tres-not-tracked:
  about: a limit on gres/mps is set, and AccountingStorageTRES lacks it
  everywhere: sed -i '/^AccountingStorageTRES=/s/,gres.mps//' slurm.conf
  ctl: sacctmgr -i modify user alice set MaxTRES=gres/mps=50
  restart: true
  caught_by: limits.tracked
  says: not in AccountingStorageTRES

typed-limit-escaped:
  about: a limit names a GPU type, and nothing limits untyped requests
  ctl: sacctmgr -i modify user alice set MaxTRES=gres/gpu:sim=1
  caught_by: limits.typed
  says: escapes a typed limit

limit-escaped-by-mps:
  about: gres/gpu is limited, and gres/mps is not
  ctl: sacctmgr -i modify user alice set MaxTRES=gres/gpu=0,gres/shard=0
  caught_by: limits.shares
  says: escaped through gres/mps

limit-escaped-by-shard:
  about: gres/gpu is limited, and gres/shard is not
  ctl: sacctmgr -i modify user alice set MaxTRES=gres/gpu=0,gres/mps=0
  caught_by: limits.shares
  says: escaped through gres/shard

limit-overridden-by-qos:
  about: a user's GPU limit gives way to a looser one on the user's QOS
  ctl: |
    sacctmgr -i add qos wide MaxTRES=gres/gpu=4
    sacctmgr -i modify user alice set MaxTRES=gres/gpu=1,gres/mps=100,gres/shard=4 QOS=wide DefaultQOS=wide
  caught_by: limits.overridden
  says: overridden by a looser limit

cores-as-thread-ids:
  about: Cores= holds the kernel's CPU ids
  node: sed -i -E '0,/Cores=[0-9-]+/s//&,{{ shape.sockets * shape.cores }}-{{ (shape.sockets + 1) * shape.cores - 1 }}/' gres.conf
  restart: true
  caught_by: config.cores
  says: not CPU ids

cores-off-socket:
  about: Cores= is part of a socket
  node: sed -i -E '0,/Cores=[0-9-]+/s//Cores=0/' gres.conf
  restart: true
  caught_by: config.cores
  says: not whole sockets

gres-syntax-error:
  about: gres.conf has a space in a list, and nothing has been reloaded
  node: sed -i '0,/nvidia_gpu_env/s//nvidia_gpu_env, opencl_env/' gres.conf
  caught_by: config.syntax
  says: a space ends a value

ssh-escapes-the-job:
  about: pam_systemd undoes pam_slurm_adopt
  node: printf -- '-account optional pam_slurm_adopt.so\n-session optional pam_systemd.so\n' >>/etc/pam.d/sshd
  caught_by: config.logins
  says: see every GPU

autodetect-without-plugin:
  about: AutoDetect=nvml, which this Slurm was built without, and nothing has been reloaded
  node: sed -i s/AutoDetect=off/AutoDetect=nvml/ gres.conf
  caught_by: config.autodetect
  says: needs a plugin

edited-not-reloaded:
  about: the controller's slurm.conf tracks a new TRES, and nothing has been reloaded
  everywhere: sed -i '/^AccountingStorageTRES=/s|$|,gres/nic|' slurm.conf
  caught_by: config.controller
  says: has changed since
