---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

- name: Finish or undo the run that was stopped
  ansible.builtin.import_tasks: resume.yml
  vars:
    __configure_leave_alone: true
