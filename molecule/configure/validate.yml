---
- name: Validate what was configured
  hosts: all
  gather_facts: false
  roles:
    - role: clusterproof.hpc.validate
      validate_out: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/results"
      validate_expect: {count: 6}
      validate_suites: [config, gpu, runtime, binding, sharing, limits]
