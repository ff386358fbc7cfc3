"""What the action plugins share. No other folder of plugin_utils imports Ansible."""
