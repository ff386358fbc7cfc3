---
- name: Read the hosts
  ansible.builtin.import_tasks: read_hosts.yml

- name: Read the cluster
  ansible.builtin.import_tasks: read_cluster.yml
