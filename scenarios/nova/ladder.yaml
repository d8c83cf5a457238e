name: nova-ladder
description: A stream store's append ceiling, fixed-rate latency, express appends, reads and delivery lag.
extends: rungs.yaml

params:
  machines: 0 # With --cluster: the machines that share each load's streams.
  records: 20000 # How many records of 4 KiB the reads range over.
  lag_ms: 250 # The bound on delivery lag.

thresholds:
  lag_p99_ms: {value: "${{ params.lag_ms }}", basis: provisional}

steps:
  - start: star
  - let:
      addr: params.addr or services.star | fill('{addr.grpc}') | join(',')
  - {id: start, call: stalls}

  - id: ceiling
    load:
      stream: {<<: &append {addr: "${{ addr }}", verb: append}, streams: 4, window: 32, size: 256KiB, discard: true}
      <<: &window
        warmup: ${{ params.warmup }}
        duration: ${{ params.duration }}
        machines: ${{ params.machines }}
  - id: after_ceiling
    call: {routine: row, with: {name: Append ceiling, load: "${{ ceiling }}", since: "${{ start }}"}}

  - id: fixed
    load: {<<: *window, stream: {<<: *append, streams: 2, size: 4KiB, rate_per_stream: 200, discard: true}}
  - id: after_fixed
    call: {routine: row, with: {name: Append at 200/s a stream, load: "${{ fixed }}", since: "${{ after_ceiling }}"}}

  - id: express
    load: {<<: *window, stream: {<<: *append, class: express, streams: 8, size: 64KiB, discard: true}}
  - id: after_express
    call: {routine: row, with: {name: Express, load: "${{ express }}", since: "${{ after_fixed }}"}}

  - id: populate
    load: {stream: {<<: *append, size: 4KiB}, count: "${{ params.records }}", machines: "${{ params.machines }}"}
  - id: after_populate
    call: {routine: row, with: {name: Populate, load: "${{ populate }}", since: "${{ after_express }}"}}

  - id: seq
    load: {<<: *window, stream: &read {addr: "${{ addr }}", verb: read, ids: "${{ populate.streams }}", pattern: seq}}
  - id: after_seq
    call: {routine: row, with: {name: Sequential reads, load: "${{ seq }}", since: "${{ after_populate }}"}}

  - id: random
    load: {<<: *window, stream: {<<: *read, pattern: random, limit: 10}}
  - id: after_random
    call: {routine: row, with: {name: Random reads, load: "${{ random }}", since: "${{ after_seq }}"}}

  - id: writer
    background: true
    load: {stream: {<<: *append, size: 1KiB, rate_per_stream: 500}, machines: "${{ params.machines }}"}
  - id: subscriber
    load: {<<: *window, stream: {addr: "${{ addr }}", verb: subscribe, ids: "${{ writer.streams }}", from: tail}}
  - join: {id: writer, stop: true}
  - id: after_writer
    call: {routine: row, with: {name: Live writer, load: "${{ writer }}", since: "${{ after_random }}"}}
  - call:
      routine: row
      with: {name: Subscriber, load: "${{ subscriber }}", since: "${{ after_random }}", until: "${{ after_writer }}"}

  - assert:
      - {name: Appends at a fixed rate are fast enough, that: fixed.latency_ms.p99 < thresholds.append_p99_ms}
      - {name: Deliveries are prompt enough, that: subscriber.lag_ms.p99 < thresholds.lag_p99_ms}
  - record:
      ceiling_mibps: ceiling.throughput_mibps
      ceiling_generator_cpu_share: ceiling.generator.cpu_share
      ceiling_generator_cpu_mibps: ceiling.bytes / 2 ** 20 / ceiling.generator.cpu_s
      append_p99_ms: fixed.latency_ms.p99
      lag_p99_ms: subscriber.lag_ms.p99
