---
- name: See that the lab passes before anything is broken
  hosts: all
  gather_facts: false
  roles:
    - role: clusterproof.hpc.validate
      validate_out: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/results"
      validate_suites: [config, gpu]
