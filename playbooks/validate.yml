---
- name: Validate the cluster
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Validate
      ansible.builtin.import_role:
        name: clusterproof.hpc.validate
        # The role checks its variables once; Ansible would do so again for every host.
        rolespec_validate: false
