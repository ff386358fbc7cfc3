---
- name: Make node4 and node5 a class of their own, and give the cluster a prolog and a password
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Change Slurm's files and the simulated cards # noqa: command-instead-of-module
      ansible.builtin.shell:
        chdir: /etc/slurm
        cmd: |
          sed -i '/^NodeName=/{s/1-5/1-3/p; s/1-3/4-5/; s/gpu:sim/gpu:big/}' slurm.conf
          sed -i '/Name=gpu/{s/1-5/1-3/p; s/1-3/4-5/; s/Type=sim/Type=big/}' gres.conf
          printf '%s\n' Prolog=/etc/slurm/prolog JobCompPass=planted-secret >>slurm.conf
          printf '#!/bin/sh\nexit 0\n' >prolog; chmod 755 prolog
          case {{ inventory_hostname }} in node[45])
            sed -i 's/Simulated GPU/Bigger GPU/; s/96.00/97.00/' /proc/driver/nvidia/gpus/*/information
            sed -i s/96.00/97.00/ /usr/local/share/nvidia/0000*
            sed -i s/580.178/590.10/ /proc/driver/nvidia/version
          esac
          /lab/labctl stop slurmctld; /lab/labctl stop slurmd; rm -rf /var/spool/slurmctld/*
      changed_when: true

    - name: Start the controller
      ansible.builtin.command: /lab/labctl resume
      when: inventory_hostname == "ctl"
      changed_when: true

    - name: Start the nodes
      ansible.builtin.command: /lab/labctl {{ "settle" if inventory_hostname == "ctl" else "restart slurmd" }}
      changed_when: true
