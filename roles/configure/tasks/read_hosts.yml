---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

- name: Read each host
  clusterproof.hpc._configure: {step: read_host, folder: "{{ __configure_run.folder }}"}
  any_errors_fatal: true
