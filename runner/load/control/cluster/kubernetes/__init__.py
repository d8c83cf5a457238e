"""A cluster whose workers are the pods of a Job."""
