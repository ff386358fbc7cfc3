---
- name: Reword the files
  ansible.builtin.import_playbook: reword.yml

- name: Change them
  ansible.builtin.import_playbook: plant.yml
