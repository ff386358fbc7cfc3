---
- name: Undo what killed runs left
  hosts: all
  gather_facts: false
  tasks:
    - name: Undo the runs that this host submitted
      clusterproof.hpc._cleanup:
