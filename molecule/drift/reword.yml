---
- name: Say the same in other words, and see that it is not drift
  hosts: all
  gather_facts: false
  become: true
  vars_files: [vars/settings.yml]
  pre_tasks:
    - name: Reword the files of some hosts # noqa: risky-shell-pipe
      ansible.builtin.shell:
        chdir: /etc/slurm
        cmd: |
          grep -e ^NodeName slurm.conf | sed -e '/1-3/{s/node\[1-3\]/node3/p; s/node3/node2,node1/}' >nodes.conf
          sed -i '1i NodeName=DEFAULT RealMemory=1000' nodes.conf
          sed -i '2,$s/ RealMemory=1000/ CPUs=32/; s/\(mps:600\),\(shard:24\)/\2,\1/' nodes.conf
          sed -i -e '/^NodeName/d; s/^PartitionName/Include nodes.conf\n&/; s/Nodes=ALL/Nodes=node[4-5,1-3]/' \
            -e 's/INFINITE/UNLIMITED/; s/associations,limits,qos/QOS,Limits,associations  # in any order/' \
            -e 's/^SelectType=/  selecttype = /; 1i KillWait=30' -e 's/$/\r/' slurm.conf
          { grep -v Name=gpu gres.conf; grep Name=gpu gres.conf; } >new; cat new >gres.conf; rm new
          sed -i 's/nvidia\[0-2\]/nvidia0,\/dev\/nvidia[1,2]/; s/Cores=8-15/cores=8-11,12-15/' gres.conf
          sed -i 's/ConstrainDevices=yes/constraindevices=True/; /ConstrainRAMSpace/d; 1i # comment' cgroup.conf
          sed -i '2i # nothing yet\n' prolog
          [ ! -e slurmdbd.conf ] || sed -i 's/^DbdHost=/# moved\ndbdhost = /' slurmdbd.conf
      when: inventory_hostname in ("ctl", "node1", "node5")
      changed_when: true
  roles:
    - role: clusterproof.hpc.drift
      drift_out: "{{ results }}/reworded"
