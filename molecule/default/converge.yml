---
- name: Validate the lab
  hosts: all
  gather_facts: false
  roles:
    - role: clusterproof.hpc.validate
      validate_out: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/results"
      validate_expect: {type: sim, count: 6}
