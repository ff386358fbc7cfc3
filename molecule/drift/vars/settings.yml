---
results: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/drift"
drift_baseline: "{{ results }}/baseline.yml"
drift_files: [{path: /etc/hosts.allow, show: true}]
drift_commands: [{name: release, command: "cat /etc/debian_version"}]
configure_cgroup_conf: {ConstrainCores: false}
configure_nodes:
  node[1-5]: {gres: [{name: shard, per_gpu: 4}]}
configure_accounting:
  accounts: [{name: staff, max_jobs: unset}]
