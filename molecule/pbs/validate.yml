---
- name: Validate PBS, and provision with the stand-in hook
  hosts: all
  gather_facts: false
  roles:
    - role: clusterproof.hpc.validate
      validate_out: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/results"
      validate_suites: [config, gpu, provisioning]
      validate_level: changes
      validate_provision_nodes: node[1-3]
      validate_provision_set_aside: true
