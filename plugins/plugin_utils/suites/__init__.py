"""Pure planners: each suite turns what is known of the cluster into jobs. The checks judge what became of them."""
