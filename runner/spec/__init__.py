"""A scenario file as checked data: YAML with positions, the schema, includes and params."""
