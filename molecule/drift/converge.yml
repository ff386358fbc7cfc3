---
- name: Save the healthy lab as the baseline
  hosts: all
  gather_facts: false
  become: true
  vars_files: [vars/settings.yml]
  roles:
    - role: clusterproof.hpc.drift
      drift_out: "{{ results }}/healthy"
      drift_accept: true
