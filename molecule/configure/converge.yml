---
- name: Teach Slurm about the GPUs
  hosts: all
  become: true
  gather_facts: false
  roles:
    - role: clusterproof.hpc.configure
      configure_discover: true
      configure_gres:
        - {name: mps, per_gpu: 100}
        - {name: shard, per_gpu: 4}
      configure_restart: true # 22.05 needs one
