---
- name: Configure PBS
  hosts: all
  gather_facts: false
  roles:
    - role: clusterproof.hpc.configure
      configure_pbs:
        resources:
          - {name: scratch, type: size, flag: nh}
        queues:
          - {name: long, attributes: {queue_type: execution, resources_max: {walltime: "48:00:00"}}}
        nodes:
          - name: node[1-3]
            attributes: {resources_available: {scratch: 100G}}
        server: {max_concurrent_provision: 2}
        hooks:
          - {name: note, script: "import pbs\n", attributes: {event: execjob_begin}, wait: 30}
