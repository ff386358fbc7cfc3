---
- name: Write the files
  clusterproof.hpc._configure:
    step: write
    folder: "{{ __configure_run.folder }}"
    undoing: "{{ __configure_undoing }}"
  when: inventory_hostname in __configure_plan.writers

- name: Restart one node, then the others, then the controller
  ansible.builtin.include_tasks: restart.yml
  loop: "{{ __configure_plan.waves }}"
  loop_control:
    loop_var: __configure_wave
    index_var: __configure_number

- name: See whether to go on
  clusterproof.hpc._configure:
    step: gate
    folder: "{{ __configure_run.folder }}"
    undoing: "{{ __configure_undoing }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  register: __configure_gate

- name: Reload once, and confirm that the daemons took the files
  clusterproof.hpc._configure:
    step: confirm
    folder: "{{ __configure_run.folder }}"
    undoing: "{{ __configure_undoing }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  register: __configure_confirmed
  when: __configure_gate.go
