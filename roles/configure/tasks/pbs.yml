---
# In this order, because each kind can name the ones before it.
- name: Declare resources
  clusterproof.hpc.pbs_resource:
    items: "{{ configure_pbs.resources }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  when: configure_pbs.resources is defined

- name: Declare queues
  clusterproof.hpc.pbs_queue:
    items: "{{ configure_pbs.queues }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  when: configure_pbs.queues is defined

- name: Declare nodes
  clusterproof.hpc.pbs_node:
    items: "{{ configure_pbs.nodes }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  when: configure_pbs.nodes is defined

- name: Declare the server's attributes
  clusterproof.hpc.pbs_server:
    attributes: "{{ configure_pbs.server }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  when: configure_pbs.server is defined

- name: Declare hooks
  clusterproof.hpc.pbs_hook:
    name: "{{ __configure_hook.name }}"
    state: "{{ __configure_hook.state | default(omit) }}"
    script: "{{ __configure_hook.script | default(omit) }}"
    config: "{{ __configure_hook.config | default(omit) }}"
    config_format: "{{ __configure_hook.config_format | default(omit) }}"
    attributes: "{{ __configure_hook.attributes | default(omit) }}"
    wait: "{{ __configure_hook.wait | default(omit) }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  loop: "{{ configure_pbs.hooks | default([]) }}"
  loop_control:
    loop_var: __configure_hook
    label: "{{ __configure_hook.name }}"
