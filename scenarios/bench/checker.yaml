name: bench-checker
description: A whole run that audits a million reads and writes of one register, by 32 workers.
layer: synthetic

params:
  operations: 1000000

thresholds:
  check_s: {value: 30, basis: provisional}
  memory_bytes: {value: "${{ '1GiB' | bytes }}", basis: provisional}

steps:
  - run: ${{ run.python }} history.py ${{ cell.dir }}/history.jsonl ${{ params.operations }} 32
  - file:
      path: ${{ cell.dir }}/audit.yaml
      text:
        steps:
          - {id: found, audit: {file: history.jsonl, model: register, within: 10m}}
          - assert: found.valid and found.ops == ${{ params.operations }}
  - id: audit
    run: {command: "${{ run.python }} -m runner run audit.yaml", cwd: "${{ cell.dir }}"}
  - record: {check_s: audit.elapsed_s, cpu_s: audit.cpu_s, memory_bytes: audit.max_rss_bytes}
  - assert:
      - values.check_s < thresholds.check_s
      - values.memory_bytes < thresholds.memory_bytes
