description: How well this machine can measure, and whether the reported percentiles are the true ones.
layer: synthetic

thresholds:
  excess_ms:
    value: 15
    basis: under half the distance between two of the planted delays, so a percentile of the wrong rank is caught
  stall_error_ms:
    value: 100
    basis: a sixth of the p90 that the stall must give; a generator that waited for the server would report about 0

services:
  server:
    ports: [http]
    command: ${{ run.python }} selftest/standin/known.py ${{ self.ports.http }}
    ready: {tcp: "${{ self.addr.http }}"}

steps:
  - start: server
  - let:
      url: "'http://' ~ services.server.addr.http"
  - id: floor
    load: {http: "${{ url }}/", concurrency: 1, warmup: 200ms, duration: 1s}
  - id: paced
    load: {http: "${{ url }}/", rate: 2000, warmup: 500ms, duration: 3s}
  - id: ceiling
    load: {http: "${{ url }}/", warmup: 500ms, duration: 2s}

  # Of each 100 requests, 70 take 10 ms, 25 take 50 ms and 5 take 150 ms.
  - id: known
    load:
      http: ${{ url }}/${{ 150 if op.seq % 20 == 0 else 50 if op.seq % 20 < 6 else 10 }}
      rate: 250
      duration: 4s
  - id: truth
    scrape: {http: "${{ url }}/taken", parse: json}
  - assert: {name: The count is the server's, that: known.ok == 1000 and truth.value | length == 1000}
  - for_each:
      in: [50, 90, 99]
      steps:
        - let:
            true_ms: truth.value | percentile(item)
            reported_ms: known.latency_ms['p' ~ item]
        - assert:
            name: p${{ item }} is the true one
            that: true_ms * 0.998 <= reported_ms < true_ms + thresholds.excess_ms
        - table: {name: percentiles, columns: {percentile: item, true_ms: true_ms, reported_ms: reported_ms}}

  # One connection, and a server that freezes for a second. The slowest tenth fell due in the stall's first 0.4 s.
  - id: stalled
    background: true
    load: {http: "${{ url }}/", rate: 100, concurrency: 1, duration: 4s}
  - sleep: 1s
  - {id: frozen, pause: server}
  - sleep: 1s
  - {id: thawed, unpause: server}
  - join: stalled
  - let:
      stall_ms: (thawed.started_s - frozen.started_s) * 1000
  - assert:
      - {name: A stall loses no sample, that: stalled.ops == 400}
      - {name: The maximum is the stall, that: (stalled.latency_ms.max - stall_ms) | abs < thresholds.stall_error_ms}
      - name: p90 counts the wait of the requests behind it
        that: (stalled.latency_ms.p90 - (stall_ms - 400)) | abs < thresholds.stall_error_ms

  - record:
      floor_p50_ms: floor.latency_ms.p50
      lateness_p50_ms: paced.generator.lateness_ms.p50
      lateness_p99_ms: paced.generator.lateness_ms.p99
      ceiling_per_s: ceiling.ok / ceiling.generator.cpu_s

report:
  tables:
    - title: This machine
      columns:
        Latency floor: floor_p50_ms
        Lateness at 2,000/s, median: lateness_p50_ms
        Lateness, p99: lateness_p99_ms
        Ceiling of one generator: ceiling_per_s
    - {title: Known delays, from: percentiles, columns: {Percentile: percentile, "True": true_ms, Reported: reported_ms}}
  notes:
    - The floor is the round trip to a server that does nothing. The ceiling is requests for each CPU-second used.
    - The load `stalled` is meant to wait for its one worker.
