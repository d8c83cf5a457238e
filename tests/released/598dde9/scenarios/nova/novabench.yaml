name: nova-novabench
description: The load ladder, measured by the novabench program and judged by the same thresholds as nova/ladder.
layer: ${{ 'real' if params.addr else 'synthetic' }}
tags: [streams]
include: rungs.yaml

params:
  command: {default: [novabench], help: "The program and any first arguments, such as runner,stream."}

requires:
  commands:
    - {name: "${{ params.command[0] }}", hint: "Without it, pass `-- -command runner,stream`."}

routines:
  # It exits 1 when operations failed, and still prints their numbers.
  novabench:
    - id: out
      run:
        command: >-
          ${{ params.command }} ${{ args.words[0] }} -addr ${{ addr }} -json
          -warmup ${{ params.warmup }} -duration ${{ params.duration }} ${{ args.words[1:] }}
        parse: json
        ok: [0, 1]
    - assert:
        name: No ${{ args.words[0] }} failed
        that: out.exit_code == 0 and out.value.errors.values() | sum == 0

steps:
  - start: star
  - let:
      addr: params.addr or services.star | fill('{addr.grpc}') | join(',')
  - id: start
    call: stalls

  - id: ceiling
    call: {routine: novabench, with: {words: "${{ 'append -streams 4 -window 32 -size 256KiB'.split() }}"}}
  - id: after_ceiling
    call: {routine: row, with: {name: Append ceiling, load: "${{ ceiling.out.value }}", since: "${{ start }}"}}
  - id: fixed
    call: {routine: novabench, with: {words: "${{ 'append -rate 200 -streams 2 -size 4KiB'.split() }}"}}
  - id: after_fixed
    call: {routine: row, with: {name: Append at 200/s a stream, load: "${{ fixed.out.value }}", since: "${{ after_ceiling.stalls }}"}}
  - id: express
    call: {routine: novabench, with: {words: "${{ 'append -class express -streams 8 -size 64KiB'.split() }}"}}
  - id: after_express
    call: {routine: row, with: {name: Express, load: "${{ express.out.value }}", since: "${{ after_fixed.stalls }}"}}

  - id: populate
    call: {routine: novabench, with: {words: "${{ 'append -keep -size 4KiB'.split() }}"}}
  - let:
      ids: populate.out.value.kept_streams
  - defer:
      steps:
        - run: ${{ params.command }} delete -addr ${{ addr }} ${{ ids }}
  - id: after_populate
    call: {routine: row, with: {name: Populate, load: "${{ populate.out.value }}", since: "${{ after_express.stalls }}"}}
  - id: seq
    call: {routine: novabench, with: {words: "${{ 'read -pattern seq'.split() + ids }}"}}
  - id: after_seq
    call: {routine: row, with: {name: Sequential reads, load: "${{ seq.out.value }}", since: "${{ after_populate.stalls }}"}}
  - id: random
    call: {routine: novabench, with: {words: "${{ 'read -pattern random -limit 10'.split() + ids }}"}}
  - id: after_random
    call: {routine: row, with: {name: Random reads, load: "${{ random.out.value }}", since: "${{ after_seq.stalls }}"}}

  # novabench names its streams only as it exits, too late to follow a live writer. So this subscriber catches up.
  - id: subscriber
    call: {routine: novabench, with: {words: "${{ ['subscribe', '-warmup', '0s'] + ids }}"}}
  - id: after_subscriber
    call: {routine: row, with: {name: Catching up, load: "${{ subscriber.out.value }}", since: "${{ after_random.stalls }}"}}

  - assert:
      name: Appends at a fixed rate are fast enough
      that: fixed.out.value.latency_ms.p99 < thresholds.append_p99_ms
  - record:
      ceiling_mibps: ceiling.out.value.throughput_mibps
      append_p99_ms: fixed.out.value.latency_ms.p99

report:
  tables:
    - title: The ladder
      from: ladder
      columns:
        Load: load
        Operations: ops_per_s
        Records: records
        Throughput: throughput_mibps
        p50: p50_ms
        p99: p99_ms
        Max: max_ms
        Errors: errors
        Backlog stalls: backlog_stalls
  notes:
    - >-
      The ceiling, express, populate and read rows are closed loops. Their latency is the queue that the window
      makes, so judge latency by the fixed-rate row. The last row's figures are the age of the records that a
      subscriber caught up on, and are no delivery lag.
    - >-
      With the store and the generator on one machine, they share its cores, disk and loopback. The rows then show how
      the store scales, and are no production figures.
    - "${{ '' if params.addr else 'These are the numbers of stand-in stars in memory. They say nothing about Nova.' }}"
