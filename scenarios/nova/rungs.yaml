# What nova/ladder and nova/novabench share.
params:
  addr: {default: "", help: The store to measure. Empty starts three stand-in stars.}
  metrics: {default: [], help: "With `addr`: each star's metrics URL, for the stall counter."}
  duration: {default: 4s, help: Each load's measured window.}
  warmup: {default: 1s, help: Each load's warmup.}
  p99_ms: {default: 250, help: The bound on append latency at a fixed rate.}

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
