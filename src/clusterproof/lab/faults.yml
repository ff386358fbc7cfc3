---
# Each fault has shell scripts, run in /etc/slurm `everywhere`, on one `node` or on `ctl`. It may `restart` Slurm, and
# `then` run one more on the node. `caught_by` is the check whose headline must name it, `says` a part of that headline,
# and `status` its status where that is not `fail`. The tests hold it to all three. CI leaves out what is `slow`.
# `undo` has a script for each place where `lab repair` must put back more than Slurm's files, devices and database.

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
  says: lacks nvidia_gpu_env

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

gres-left-out:
  about: a GPU node's line in slurm.conf has no Gres=
  of_node: true
  everywhere: |
    line=$(grep ^NodeName= slurm.conf | cut -d' ' -f2-)
    for node in {{ shape.node_names | join(' ') }}; do echo "NodeName=$node $line"; done >nodes
    sed -i '/^NodeName={{ node }} /s/ Gres=.*//' nodes
    sed -i -e '/^NodeName=/{r nodes' -e 'd}' slurm.conf
    rm nodes
  restart: true
  caught_by: gpu.count
  says: lets Slurm use 0

gpus-without-files:
  about: the GPU line of gres.conf has a Count and no File
  node: echo Name=gpu Type=sim Count={{ shape.gpus }} >gres.conf
  restart: true
  caught_by: gpu.count
  says: gres.conf lists 0

gpu-line-repeated:
  about: a template repeats a bare Name=gpu, and nothing has been reloaded
  node: printf 'AutoDetect=nvidia\nName=gpu\nName=gpu\n' >gres.conf
  caught_by: config.gres
  says: neither File nor Type

device-listed-twice:
  about: gres.conf names one device twice and leaves one out, and nothing has been reloaded
  gpu_sockets: 2
  node: sed -i -E '0,/nvidia\[0-([0-9]+)\]/s//nvidia[1,1-\1]/' gres.conf
  caught_by: config.gres
  says: is listed twice

file-names-no-device:
  about: File= names devices that do not exist, and nothing has been reloaded
  node: sed -i '0,/dev.nvidia/s//dev\/nvida/' gres.conf
  caught_by: config.devices
  says: does not exist

type-misspelt:
  about: the Type in gres.conf is not the one in slurm.conf
  node: sed -i s/Type=sim/Type=sin/ gres.conf
  restart: true
  caught_by: gpu.count
  says: no type sin

cores-left-out:
  about: gres.conf has no Cores=
  gpu_sockets: 2
  node: sed -i -E 's/ Cores=[0-9-]+//' gres.conf
  restart: true
  caught_by: binding.cores
  says: has no Cores=

cores-swapped-in-the-daemons:
  about: swapped Cores= was corrected in the file, and the daemons still use it
  gpu_sockets: 2
  node: |
    cores=($(grep -o 'Cores=[0-9-]*' gres.conf))
    sed -i "s/${cores[0]} /FIRST /; s/${cores[1]} /${cores[0]} /; s/FIRST /${cores[1]} /" gres.conf
  restart: true
  then: cp -p /lab/gres.conf .
  caught_by: binding.locality
  says: no core on its socket

minors-permuted:
  about: a reboot has given two cards on different sockets each other's minor number
  gpu_sockets: 2
  node: |
    cards=(/proc/driver/nvidia/gpus/*/information)
    sed -i '/Minor/s/[0-9]*$/{{ shape.gpus - 1 }}/' ${cards[0]}
    sed -i '/Minor/s/[0-9]*$/0/' ${cards[-1]}
  caught_by: binding.cores
  says: wrong socket

threads-switched-off:
  about: the firmware has switched a node's second threads off
  node: |
    cd /sys/devices/system/cpu
    sed -i 's/,.*//' cpu*/topology/thread_siblings_list
    for cpu in $(seq {{ shape.sockets * shape.cores }} {{ shape.cpus - 1 }}); do rm -r cpu$cpu; done
  caught_by: config.topology
  status: warn
  says: and the hardware

mig-switched-on:
  about: a card was split into MIG instances, and Slurm still expects it whole
  node: |
    for instance in 1 2 3; do
      folder=/proc/driver/nvidia/capabilities/gpu0/mig/gi$instance/ci0
      mkdir -p $folder; echo "DeviceFileMinor: 1$instance" >$folder/access
      mkdir -p /dev/nvidia-caps; cp -a /dev/nvidia0 /dev/nvidia-caps/nvidia-cap1$instance
    done
  caught_by: gpu.count
  says: MIG

task-cgroup-left-out:
  about: TaskPlugin lacks task/cgroup
  everywhere: sed -i '/^TaskPlugin=/d' slurm.conf
  restart: true
  caught_by: gpu.isolation
  says: task/cgroup

cgroup-conf-missing:
  about: a node has no cgroup.conf
  node: rm cgroup.conf
  restart: true
  caught_by: gpu.isolation
  says: ConstrainDevices

adoption-without-a-step:
  about: pam_slurm_adopt is in use, and PrologFlags lacks contain
  node: printf -- '-account optional pam_slurm_adopt.so\n' >>/etc/pam.d/sshd
  caught_by: config.logins
  says: no step to adopt

task-prolog-shows-all-gpus:
  about: a task prolog sets CUDA_VISIBLE_DEVICES to every GPU
  everywhere: echo TaskProlog=/etc/slurm/task >>slurm.conf; echo '#!/bin/sh' >task; chmod +x task
  node: echo 'echo export CUDA_VISIBLE_DEVICES={{ range(shape.gpus) | join(",") }}' >>task
  gpus: 2
  restart: true
  caught_by: gpu.environment
  says: CUDA_VISIBLE_DEVICES lists

prolog-fails:
  about: a node's prolog fails
  everywhere: echo Prolog=/etc/slurm/prolog >>slurm.conf; echo '#!/bin/sh' >prolog; chmod +x prolog
  node: echo 'exit 1' >>prolog
  restart: true
  caught_by: node.usable
  says: Prolog error
  stops_jobs: true # so the two-node cases go untested on the other node too

prolog-hangs:
  about: a node's prolog never ends
  everywhere: echo Prolog=/etc/slurm/prolog >>slurm.conf; echo '#!/bin/sh' >prolog; chmod +x prolog
  node: echo 'while [ -e /etc/slurm/prolog ]; do sleep 1; done' >>prolog
  restart: true
  caught_by: node.usable
  says: its prolog hangs
  stops_jobs: true
  slow: true

munge-key-in-use-differs:
  about: a node's munged runs with another key
  node: printf x >>/etc/munge/munge.key; /lab/labctl munge
  caught_by: node.usable
  says: refuses the node's credentials
  stops_jobs: true

munged-stopped:
  about: a node's munged has died
  node: /lab/labctl stop munged
  caught_by: node.usable
  says: refuses the node's credentials
  stops_jobs: true

filter-drops-gpus:
  about: the submit filter drops each job's GPU request
  everywhere: echo JobSubmitPlugins=lua >>slurm.conf
  ctl: |
    cat >job_submit.lua <<END
    function slurm_job_submit(job) job.tres_per_node = ''; job.tres_per_job = ''; return slurm.SUCCESS end
    function slurm_job_modify() return slurm.SUCCESS end
    END
  restart: true
  caught_by: gpu.request
  says: lost its GPU request

node-in-no-partition:
  about: a node is in no partition
  of_node: true
  ctl: scontrol update PartitionName=gpu Nodes={{ shape.node_names | reject('eq', node) | join(',') }}
  nodes: 2
  caught_by: node.partition
  says: no partition

mps-count-too-low:
  about: gres.conf has less MPS than slurm.conf
  node: sed -i '/Name=mps/s/Count=[0-9]*/Count={{ shape.gpus * 50 }}/' gres.conf
  caught_by: config.gres
  says: gres/mps

gres-type-left-out:
  about: GresTypes lacks a GRES that the node has, and nothing has been reloaded
  node: sed -i '/^GresTypes=/s/,shard//' slurm.conf
  caught_by: config.types
  says: GresTypes

flag-misspelt:
  about: a flag in gres.conf is misspelt, which Slurm passes over
  node: sed -i s/nvidia_gpu_env/nvidia_env/ gres.conf
  restart: true
  caught_by: gpu.environment
  says: lacks nvidia_gpu_env

include-missing:
  about: slurm.conf includes a file that is not there, and nothing has been reloaded
  node: echo Include nodes.conf >>slurm.conf
  caught_by: config.syntax
  says: Include cannot be read

autodetect-library-gone:
  about: a driver upgrade removed the library that AutoDetect=nvml needs
  node: sed -i s/AutoDetect=off/AutoDetect=nvml/ gres.conf; touch $(dirname /usr/lib/*/slurm-wlm/gres_gpu.so)/gpu_nvml.so
  caught_by: config.autodetect
  says: cannot load

autodetect-other-name:
  about: the type is not part of the name that AutoDetect finds, and nothing has been reloaded
  node: echo AutoDetect=nvidia >gres.conf; sed -i s/Simulated/Other/ /proc/driver/nvidia/gpus/*/information
  caught_by: config.autodetect
  says: not part of any detected

gpus-not-accounted:
  about: AccountingStorageTRES lacks gres/gpu
  everywhere: sed -i '/^AccountingStorageTRES=/d' slurm.conf
  restart: true
  caught_by: config.accounting
  status: warn
  says: AccountingStorageTRES

impossible-jobs-accepted:
  about: EnforcePartLimits is not set
  everywhere: sed -i '/^EnforcePartLimits=/d' slurm.conf
  restart: true
  caught_by: config.settings
  status: warn
  says: EnforcePartLimits

differences-hidden:
  about: DebugFlags=NO_CONF_HASH hides differing files
  everywhere: echo DebugFlags=NO_CONF_HASH >>slurm.conf
  restart: true
  caught_by: config.settings
  status: warn
  says: NO_CONF_HASH

slurm-conf-differs:
  about: one node has a slurm.conf of its own
  node: echo KillWait=90 >>slurm.conf
  restart: true
  caught_by: config.copies
  status: warn
  says: differs from the controller's

link-replaced:
  about: a script has replaced one node's link to the shared gres.conf with a file
  nodes: 3
  everywhere: ln -sf /lab/gres.conf .
  node: cp --remove-destination -p /lab/gres.conf .
  caught_by: config.copies
  status: warn
  says: not the shared one

upgraded-not-restarted:
  about: slurmd was upgraded under the running daemon
  node: |
    mv /usr/sbin/slurmd{,.real}
    printf '#!/bin/sh\necho slurm {{ shape.slurm }}.99\n' >/usr/sbin/slurmd; chmod +x /usr/sbin/slurmd
  caught_by: config.versions
  status: warn
  says: not restarted

card-exchanged:
  about: a card was exchanged for another
  node: sed -i 's/GPU-.*/GPU-00000000-0000-0000-0000-000000000000/' /proc/driver/nvidia/gpus/0000:10:00.0/information
  caught_by: drift.baseline
  says: card:0000:10:00.0

pcie-link-degraded:
  about: a card's PCIe link has trained at half its width
  nodes: 3
  node: echo 8 >/sys/bus/pci/devices/0000:10:00.0/current_link_width
  caught_by: drift.peers
  says: gpu:pcie_width=8

ecc-off:
  about: ECC is off on one card
  nodes: 3
  node: sed -i 's/0, Enabled/0, Disabled/' /usr/local/share/nvidia/0000:10:00.0
  caught_by: drift.peers
  says: gpu:ecc=Disabled

left-in-exclusive-mode:
  about: a job has left the cards in exclusive-process mode
  nodes: 3
  node: sed -i s/Default/Exclusive_Process/ /usr/local/share/nvidia/0000*
  caught_by: drift.peers
  says: gpu:compute_mode=Exclusive_Process

driver-behind:
  about: one node missed a driver upgrade
  nodes: 3
  node: sed -i s/580.178/570.86/ /proc/driver/nvidia/version
  caught_by: drift.peers
  says: gpu:driver=570

munge-key-differs:
  about: a node has another munge key on disk, which its next boot will use
  node: printf x >>/etc/munge/munge.key
  caught_by: drift.peers
  says: key:munge.key

qos-changed-by-hand:
  about: somebody has changed a QOS by hand
  ctl: sacctmgr -i modify qos normal set MaxWall=60
  caught_by: drift.baseline
  says: max_wall

spool-closed:
  about: users cannot enter SlurmdSpoolDir, so srun works and every batch job dies
  node: chmod 700 /var/spool/slurmd
  undo: {node: chmod 755 /var/spool/slurmd}
  caught_by: runtime.batch
  says: is mode 700

spool-noexec:
  about: SlurmdSpoolDir is mounted noexec
  node: mount --bind /var/spool/slurmd{,}; mount -o remount,bind,noexec /var/spool/slurmd
  undo: {node: umount -l /var/spool/slurmd}
  caught_by: runtime.batch
  says: mounted noexec

task-prolog-missing:
  about: a node lacks the TaskProlog that slurm.conf names
  everywhere: install -m 755 /bin/true before-task; echo TaskProlog=$PWD/before-task >>slurm.conf
  node: rm before-task
  restart: true
  caught_by: runtime.files
  says: "TaskProlog cannot be used: /etc/slurm/before-task does not exist"

task-prolog-fails:
  about: the TaskProlog exits 1 on one node
  everywhere: printf '#!/bin/sh\n' >before-task; chmod 755 before-task; echo TaskProlog=$PWD/before-task >>slurm.conf
  node: echo exit 1 >>before-task
  restart: true
  caught_by: node.usable
  says: every task dies as it starts

health-check-not-executable:
  about: the HealthCheckProgram has lost its mode, so the node is no longer checked
  everywhere: install -m 755 /bin/true health; printf '%s\n' HealthCheckProgram=$PWD/health HealthCheckInterval=300 >>slurm.conf
  node: chmod 644 health
  restart: true
  caught_by: runtime.files
  says: HealthCheckProgram cannot be used

spank-plugin-missing:
  about: a node lacks a SPANK plugin that its plugstack.conf requires
  node: mkdir plugstack.d; echo 'include plugstack.d/*.conf' >plugstack.conf; echo required /opt/box.so >plugstack.d/box.conf
  stops_jobs: true
  caught_by: runtime.files
  says: SPANK plugin cannot be used

slurm-uid-differs:
  about: the slurm user has another uid on one node
  node: sed -i.good -E 's/^(slurm:x:)[0-9]+/\1555/' /etc/passwd; /lab/labctl restart slurmd
  undo: {node: cat /etc/passwd.good >/etc/passwd}
  caught_by: node.usable
  says: SlurmUser is uid 555 here

users-unknown:
  about: one node knows the admin, and no ordinary user
  node: sed -i.good -E '/^(alice|bob):/d' /etc/passwd
  undo: {node: cat /etc/passwd.good >/etc/passwd}
  caught_by: runtime.users
  says: "not known on the node: alice, bob"

uid-differs:
  about: a user has another uid on one node
  node: sed -i.good -E 's/^(bob:x:)[0-9]+/\12345/' /etc/passwd
  undo: {node: cat /etc/passwd.good >/etc/passwd}
  caught_by: runtime.users
  says: bob has uid 2345 here

peers-not-resolved:
  about: one node can look up the controller, and no other node
  nodes: 2
  node: |
    cp /etc/hosts /etc/nsswitch.conf /root/
    grep ' ctl$' /lab/hosts >>/etc/hosts
    sed -i '/^hosts:/c hosts: files' /etc/nsswitch.conf
  undo: {node: cp /root/hosts /root/nsswitch.conf /etc/}
  caught_by: runtime.peers
  says: cannot resolve node

own-name-is-loopback:
  about: /etc/hosts gives a node's own name as 127.0.1.1
  nodes: 2
  node: cp /etc/hosts /root/; sed -E "s/^\S+(\s+$HOSTNAME\b)/127.0.1.1\1/" /root/hosts >/etc/hosts
  undo: {node: cp /root/hosts /etc/}
  caught_by: runtime.peers
  status: warn
  says: loopback address

pmix-library-missing:
  about: one node lacks the library that Slurm's PMIx plugin loads
  node: mkdir /root/pmix; cd /usr/lib/*-linux-gnu; mv -t /root/pmix libpmix.so* pmix2
  undo: {node: cd /usr/lib/*-linux-gnu; mv /root/pmix/* .; rmdir /root/pmix}
  caught_by: runtime.mpi
  says: mpi/pmix is installed but cannot be loaded

memlock-64k:
  about: slurmd was started with 64 KiB of lockable memory
  node: ulimit -l 64; /lab/labctl restart slurmd
  caught_by: runtime.limits
  says: may lock only 64 KiB

tmp-full:
  about: /tmp is full on one node
  node: mount -t tmpfs -o size=32k full /tmp; head -c 32k /dev/zero >/tmp/filler
  undo: {node: umount -l /tmp}
  caught_by: runtime.scratch
  says: "cannot write to /tmp: No space left"

shm-tiny:
  about: /dev/shm has a container's 64 MiB on one node
  nodes: 2
  node: mount -t tmpfs -o size=64m tiny /dev/shm
  undo: {node: umount -l /dev/shm}
  caught_by: runtime.scratch
  says: /dev/shm has almost no space

shared-not-mounted:
  about: the shared file system is not mounted on one node
  nodes: 2
  node: mkdir -p /run/shared; mount --bind /shared /run/shared; umount /shared
  undo: {node: mount --bind /run/shared /shared; umount /run/shared}
  caught_by: runtime.mounts
  says: /shared is mounted on ctl and other nodes, but not here

shared-read-only:
  about: the shared file system has gone read-only on one node
  nodes: 2
  node: mount -o remount,bind,ro /shared
  undo: {node: "mount -o remount,bind,rw /shared"}
  caught_by: runtime.mounts
  says: /shared is read-only here

realmemory-unset:
  about: the nodes' line has no RealMemory
  everywhere: sed -i -E 's/ RealMemory=\S+//' slurm.conf
  restart: true
  caught_by: runtime.memory
  says: has 1 MB for the node

realmemory-too-high:
  about: slurm.conf promises more memory than the nodes have
  everywhere: sed -i -E 's/RealMemory=\S+/RealMemory=99000000/' slurm.conf
  restart: true
  caught_by: node.usable
  says: Low RealMemory

first-job-takes-all-memory:
  about: memory is consumable and has no default
  gpus: 2
  everywhere: sed -i '/^SelectTypeParameters=/s/$/_Memory/' slurm.conf; sed -i /RAMSpace/s/no/yes/ cgroup.conf
  restart: true
  caught_by: runtime.defaults
  status: warn
  says: takes all of the node's memory

memory-not-enforced:
  about: memory is consumable, and ConstrainRAMSpace is off
  everywhere: sed -i '/^SelectTypeParameters=/s/$/_Memory\nDefMemPerGPU=50/' slurm.conf
  restart: true
  caught_by: runtime.memory_limit
  status: warn
  says: memory is scheduled but not enforced

processes-outlive-the-job:
  about: ProctrackType=proctrack/linuxproc loses a process whose parent has gone
  everywhere: sed -i '/^ProctrackType=/s/cgroup/linuxproc/' slurm.conf
  restart: true
  caught_by: runtime.strays
  status: warn
  says: a process outlived its job

epilog-kills-other-jobs:
  about: the epilog kills every process of the user whose job has ended
  gpus: 2
  everywhere: |
    printf '#!/bin/sh\n/usr/bin/pkill -9 -u $SLURM_JOB_UID || true\n' >after-job
    chmod 755 after-job; echo Epilog=$PWD/after-job >>slurm.conf
  restart: true
  caught_by: runtime.neighbours
  says: kills the processes of another

epilog-empties-shm:
  about: the epilog removes all that the user has in /dev/shm
  gpus: 2
  everywhere: |
    printf '#!/bin/sh\n/usr/bin/find /dev/shm -mindepth 1 -uid $SLURM_JOB_UID -delete\n' >after-job
    chmod 755 after-job; echo Epilog=$PWD/after-job >>slurm.conf
  restart: true
  caught_by: runtime.neighbours
  says: removes the files of another

jobs-not-accounted:
  about: the database refuses new job records
  ctl: >-
    mariadb slurm_acct_db -e
    "create trigger refuse before insert on lab_job_table for each row signal sqlstate '45000'"
  caught_by: runtime.accounted
  says: do not reach the accounting database

select-linear:
  about: SelectType=select/linear does not know --gpus
  everywhere: |
    sed -i -E '/^SelectTypeParameters/d; s/cons_tres/linear/; s/,(gres.)?(mps|shard)(:[0-9]+)?//g' slurm.conf
    sed -i -E '/Name=(mps|shard)/d' gres.conf
  restart: true
  caught_by: gpu.select
  says: select/linear does not support --gpus

epilog-fails:
  about: a node's epilog fails
  everywhere: printf '#!/bin/sh\n' >after-job; chmod 755 after-job; echo Epilog=$PWD/after-job >>slurm.conf
  node: echo exit 1 >>after-job
  restart: true
  caught_by: node.usable
  says: Epilog error
  stops_jobs: true
