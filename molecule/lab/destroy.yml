---
- name: Remove the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the lab
      ansible.builtin.command: clusterproof lab down
      changed_when: true
