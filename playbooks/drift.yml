---
- name: Find the hosts that have drifted
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Compare
      ansible.builtin.import_role:
        name: clusterproof.hpc.drift
        # The role checks its variables once; Ansible would do so again for every host.
        rolespec_validate: false
