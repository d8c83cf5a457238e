"""`network: own`: a namespace for each instance, on a bridge in the namespace of the run."""
