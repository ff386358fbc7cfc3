---
# As faults.yml, for a PBS lab. The scripts run in PBS_HOME. `provisions` marks what shows only when a node is provisioned,
# and `suite` names the one that shows it, where the check has none of its own.

provision-hook-disabled:
  about: the provision hook is disabled
  ctl: qmgr -c 'set hook site_provision enabled=false'
  caught_by: provisioning.hook
  says: is disabled

provision-enable-off:
  about: a node offers AOEs and has provision_enable off
  of_node: true
  ctl: qmgr -c 'set node {{ node }} provision_enable=false'
  caught_by: provisioning.nodes
  says: provision_enable off

aoe-not-counted:
  about: aoe is missing from the scheduler's resources line
  ctl: sed -i '/^resources:/s/ aoe,//' sched_priv/sched_config; pkill -HUP pbs_sched
  caught_by: provisioning.scheduler
  says: aoe is not on the scheduler's resources line

ngpus-not-counted:
  about: ngpus is missing from the scheduler's resources line
  ctl: sed -i '/^resources:/s/, ngpus//' sched_priv/sched_config; pkill -HUP pbs_sched
  caught_by: gpu.counted
  says: ngpus is not on the scheduler's resources line

ngpus-too-many:
  about: ngpus is more than the node has
  of_node: true
  ctl: qmgr -c 'set node {{ node }} resources_available.ngpus={{ shape.gpus + 1 }}'
  caught_by: gpu.count
  says: ""

cgroups-hook-disabled:
  about: hook pbs_cgroups is disabled
  ctl: qmgr -c 'set hook pbs_cgroups enabled=false'
  caught_by: gpu.isolation
  says: pbs_cgroups is not enabled

hook-edited-on-a-mom:
  about: one mom's copy of a hook was edited
  node: echo '# edited' >>mom_priv/hooks/pbs_cgroups.PY
  caught_by: config.hooks
  says: is not the server's

mom-hook-raises:
  about: a hook raises an exception on one mom, and has no fail_action
  of_node: true
  ctl: |
    qmgr -c 'create hook site_begin event=execjob_begin'
    printf 'import pbs\nif pbs.get_local_nodename() == "{{ node }}": raise OSError\n' |
      qmgr -c 'import hook site_begin application/x-python default -'
  then: until [ -s mom_priv/hooks/site_begin.PY ]; do sleep 0.1; done
  suite: gpu
  caught_by: run.jobs
  says: the mom refuses to start jobs

mom-hook-outlasts-its-alarm:
  about: a hook with fail_action=offline_vnodes is too slow on one mom
  of_node: true
  ctl: |
    qmgr -c 'create hook site_begin event=execjob_begin,alarm=3,fail_action=offline_vnodes'
    printf 'import pbs, time\ntime.sleep(9 * (pbs.get_local_nodename() == "{{ node }}"))\n' |
      qmgr -c 'import hook site_begin application/x-python default -'
  then: until [ -s mom_priv/hooks/site_begin.PY ]; do sleep 0.1; done
  suite: gpu
  caught_by: node.usable
  says: offlined by hook 'site_begin'

provision-hook-raises:
  about: the provision hook raises an exception
  ctl: echo 'raise RuntimeError("no image")' | qmgr -c 'import hook site_provision application/x-python default -'
  provisions: true
  caught_by: provisioning.cases
  says: raised an exception

mom-never-returns:
  about: the provision hook asks for a reboot that never comes
  ctl: |
    qmgr -c 'set hook site_provision alarm=5'
    printf 'import pbs\npbs.event().accept(1 if pbs.event().aoe == "App1" else 0)\n' |
      qmgr -c 'import hook site_provision application/x-python default -'
  provisions: true
  caught_by: provisioning.cases
  says: never came back
