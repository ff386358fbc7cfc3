---
- name: See whether to go on
  clusterproof.hpc._configure:
    step: gate
    folder: "{{ __configure_run.folder }}"
    undoing: "{{ __configure_undoing }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  register: __configure_gate

- name: Restart the daemon
  clusterproof.hpc._configure:
    step: restart
    folder: "{{ __configure_run.folder }}"
    undoing: "{{ __configure_undoing }}"
    daemon: "{{ ['slurmd', 'slurmd', 'slurmctld'][__configure_number] }}"
  when: __configure_gate.go and inventory_hostname in __configure_wave
