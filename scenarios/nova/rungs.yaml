# What nova/ladder and nova/novabench share.
layer: ${{ 'real' if params.addr else 'synthetic' }}
tags: [streams]

params:
  addr: "" # The store to measure. Empty starts three stand-in stars.
  metrics: [] # With `addr`: each star's metrics URL, for the stall counter.
  duration: 4s # Each load's measured window.
  warmup: 1s # Each load's warmup.
  p99_ms: 250 # The bound on append latency at a fixed rate.

thresholds:
  append_p99_ms: {value: "${{ params.p99_ms }}", basis: provisional}

services:
  star:
    replicas: ${{ 0 if params.addr else 3 }}
    ports: [grpc, metrics]
    command: >-
      ${{ run.python }} standin/star.py --listen ${{ self.addr.grpc }} --metrics ${{ self.addr.metrics }}
      --stars ${{ services.star | fill('{addr.grpc}') | join(',') }}
    ready: {http: "http://${{ self.addr.metrics }}/metrics"}

routines:
  # `total` is the stall counter over all stars, and no data without metrics.
  stalls:
    - id: stars
      for_each:
        in: ${{ params.metrics or services.star | fill('http://{addr.metrics}/metrics') }}
        steps:
          - id: count
            scrape: {http: "${{ item }}", parse: prometheus, select: value | metric('nova_chain_backlog_stall_total')}
    - let:
        total: stars.items | pluck(it.count.value) | sum if stars.items else none

  # A row for `load`, a load's result or novabench's JSON, with the stalls from `since` to `until`, or to now.
  row:
    - {id: stalls, call: stalls}
    - let:
        total: args.get('until', stalls).total
        latency: args.load.get('lag_ms', args.load.latency_ms)
    - table:
        name: ladder
        columns:
          load: args.name
          ops_per_s: args.load.ops_per_s
          records: args.load.get('ended_in_window', args.load).records
          throughput_mibps: args.load.throughput_mibps
          p50_ms: latency.p50
          p99_ms: latency.p99
          max_ms: latency.max
          errors: args.load.errors.values() | sum if args.load.errors is mapping else args.load.errors
          backlog_stalls: "'' if total is none else total - args.since.total"
    - assert: {name: "${{ args.name }}: records moved", that: args.load.records > 0}

report:
  tables:
    - title: The ladder
      from: ladder
      columns: {Load: load, Operations: ops_per_s, Records: records, Throughput: throughput_mibps,
        p50: p50_ms, p99: p99_ms, Max: max_ms, Errors: errors, Backlog stalls: backlog_stalls}
  notes:
    - Judge latency by the fixed-rate row, since a closed loop shows its own queue.
    - A subscriber's operations are deliveries, and its figures lag, from timestamp to arrival.
      When catching up, that is the backlog's age.
    - A live writer and its subscriber overlap, so they share one figure of backlog stalls.
    - On one machine, store and generator share cores, disk and loopback. That shows scaling, not production figures.
    - {if: not params.addr, text: These stand-in stars say nothing about Nova.}
