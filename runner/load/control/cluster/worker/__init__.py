"""What runs on a cluster's machines, between the runner and the generators there."""
