---
# Each is described in meta/argument_specs.yml.
drift_out: ""
drift_runs: clusterproof-runs
drift_keep: 30
drift_textfile: ""
drift_quiet: false
drift_baseline: ""
drift_accept: false
drift_via: ssh
drift_run_prolog: false
drift_nodes: []
drift_submit_host: ""
drift_timeout: 120
drift_min_coverage: 100
drift_class: ""
drift_files: []
drift_commands: []
drift_ignore: []
drift_waivers: []
