"""The command line: arguments, progress and exit codes. One file for each command."""
