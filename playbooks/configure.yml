---
- name: Configure the cluster
  hosts: all
  gather_facts: false
  become: true
  strategy: ansible.builtin.linear
  tasks:
    - name: Configure
      ansible.builtin.import_role:
        name: clusterproof.hpc.configure
        # The role checks its variables as it reads each host.
        rolespec_validate: false
