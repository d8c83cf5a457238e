# What nova/ladder and nova/novabench share: the stand-in stars, the thresholds, and the table's row.
params:
  addr: {default: "", help: "The store to measure. Empty starts three stand-in stars."}
  metrics: {default: [], help: "With `addr`: the URL of each star's metrics, for the stall counter."}
  duration: {default: 4s, help: The measured window of each load.}
  warmup: {default: 1s, help: The warmup of each load.}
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
    ready:
      http: http://${{ self.addr.metrics }}/metrics

routines:
  # `total` is the stall counter over all stars, and no data if there are no metrics to read.
  stalls:
    - id: stars
      for_each:
        in: ${{ params.metrics or services.star | fill('http://{addr.metrics}/metrics') }}
        steps:
          - id: count
            scrape:
              http: ${{ item }}
              parse: prometheus
              select: value | metric('nova_chain_backlog_stall_total')
    - let:
        total: stars.items | map(attribute='count.value') | sum if stars.items else none

  # A row for `args.load`, a load's result or novabench's JSON, with the stalls since `args.since`.
  row:
    - id: stalls
      call: stalls
    - let:
        latency: args.load.get('lag_ms', args.load.latency_ms)
    - table:
        name: ladder
        columns:
          load: args.name
          ops_per_s: args.load.ops_per_s
          records: args.load.records
          throughput_mibps: args.load.throughput_mibps
          p50_ms: latency.p50
          p99_ms: latency.p99
          max_ms: latency.max
          errors: args.load.errors.values() | sum if args.load.errors is mapping else args.load.errors
          backlog_stalls: "'' if stalls.total is none else stalls.total - args.since.total"
    - assert:
        name: "${{ args.name }}: records moved"
        that: args.load.records > 0
