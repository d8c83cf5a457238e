name: nova-novabench
description: The loads and thresholds of nova/ladder, measured by the novabench program.
extends: rungs.yaml

params:
  command: [novabench] # The program and any first arguments, such as runner,stream.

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
  rung:
    - {id: before, call: stalls}
    - {id: ran, call: {routine: novabench, with: {words: "${{ args.words.split() + args.get('ids', []) }}"}}}
    - let: {out: ran.out}
    - call: {routine: row, with: {name: "${{ args.name }}", load: "${{ out.value }}", since: "${{ before }}"}}

steps:
  - start: star
  - let:
      addr: params.addr or services.star | fill('{addr.grpc}') | join(',')
  - id: ceiling
    call: {routine: rung, with: {name: Append ceiling, words: append -streams 4 -window 32 -size 256KiB}}
  - id: fixed
    call: {routine: rung, with: {name: Append at 200/s a stream, words: append -rate 200 -streams 2 -size 4KiB}}
  - id: express
    call: {routine: rung, with: {name: Express, words: append -class express -streams 8 -size 64KiB}}
  - id: populate
    call: {routine: rung, with: {name: Populate, words: append -keep -size 4KiB}}
  - always: true
    if: populate.out is defined
    defer:
      steps:
        - run: ${{ params.command }} delete -addr ${{ addr }} ${{ populate.out.value.kept_streams }}
  - let: {ids: populate.out.value.kept_streams}
  - id: seq
    call: {routine: rung, with: {name: Sequential reads, words: read -pattern seq, ids: "${{ ids }}"}}
  - id: random
    call: {routine: rung, with: {name: Random reads, words: read -pattern random -limit 10, ids: "${{ ids }}"}}
  # novabench names its streams only as it exits, too late to follow a live writer.
  - id: subscriber
    call: {routine: rung, with: {name: Catching up, words: subscribe -warmup 0s, ids: "${{ ids }}"}}

  - record:
      ceiling_mibps: ceiling.out.value.throughput_mibps
      append_p99_ms: fixed.out.value.latency_ms.p99
  - assert: {name: Appends at a fixed rate are fast enough, that: values.append_p99_ms < thresholds.append_p99_ms}
