load:
  properties:
    machines:
      doc: >-
        How many machines of the cluster (`--cluster`, by default Dask workers on loopback) share the load. `rate`,
        `concurrency` and `count` stay totals, and the result gains `machines`, a row for each. Without this key, with 0, or
        with 1 and no `--cluster`, the generators run beside the runner and Dask is not needed.
      type: integer
      minimum: 0
      maximum: 1000
