"""The files and the terminal text that a report is written as."""
