---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

- name: Read each host
  clusterproof.hpc._configure: {step: read, folder: "{{ __configure_run.folder }}"}
  any_errors_fatal: true
