description: Every worker is killed, and they come back one at a time. The restore curve is compared with a baseline.
layer: synthetic
include: mesh.yaml

params:
  clients: 24
  baseline:
    default: mesh-restart.csv
    type: path
    help: "A CSV of step, container and seconds. A run's own mesh-restart.csv will do."

requires:
  files: ["${{ params.baseline }}"]

routines:
  desire:
    - request:
        http:
          url: http://${{ services.orchestrator.addr.api }}/api/desired
          method: POST
          json: {desired: "${{ args.workers }}"}

steps:
  - id: baseline
    scrape:
      file: ${{ params.baseline }}
      parse: csv
      select: value | sort(attribute='step')
  - let:
      baseline_steps_s: baseline.value | map(attribute='seconds') | diff
  - gate:
      - name: The baseline is one curve, with steps from 1 and seconds that never fall
        that: >-
          baseline.value | map(attribute='step') == range(1, baseline.value | length + 1)
          and baseline_steps_s | min >= 0
      - name: The baseline is of this layer
        that: baseline.value | map(attribute='layer', default='synthetic') | unique == ['synthetic']
  - call: start_world
  - start: gateway
  - call: populate

  - call: {routine: desire, with: {workers: 0}}
  - kill: worker
  - wait:
      http: http://${{ services.clients.addr.status }}/totals
      parse: json
      until: value.containers == []
  # The new processes wait, parked, and are let in one by one: the curve times restores, not Python starting.
  - start: worker
  - wait:
      http: http://${{ services.orchestrator.addr.api }}/api/state
      parse: json
      until: value.totals.parkedWorkers == params.workers
  - id: dark
    scrape:
      http: http://${{ services.clients.addr.status }}/totals
      parse: json
  - for_each:
      in: ${{ services.worker }}
      steps:
        - call: {routine: desire, with: {workers: "${{ index }}"}}
        - wait:
            http: http://${{ services.clients.addr.status }}/totals
            parse: json
            within: ${{ 2 * thresholds.restore_per_container_s }}s
            until: ('w' ~ index) in value.workers
  - call: still_served
  - id: after
    call: observe

  # The curve: when clients first saw each container at its present epoch, in the order of the containers.
  - let:
      curve: after.totals.value.containers
  - let:
      steps_s: (([dark.value.t] + curve | map(attribute='seenT')) | diff)[1:]
  - table:
      name: mesh-restart
      in: ${{ curve }}
      columns:
        step: index
        container: item.id
        seconds: (item.seenT - dark.value.t) | round(3)
        baselineSeconds: baseline.value | selectattr('container', '==', item.id) | map(attribute='seconds') | first
  - assert:
      - name: The same containers come back as in the baseline
        that: curve | map(attribute='id') == baseline.value | map(attribute='container')
      - name: The curve is monotonic
        that: steps_s | min >= 0
      - name: Each step is inside the per-container budget
        that: steps_s | max <= thresholds.restore_per_container_s
  - for_each:
      in: ${{ steps_s | zip(baseline_steps_s, shortest=true) }}
      steps:
        - assert:
            name: Step ${{ index }} is close to the baseline's
            that: item[0] <= thresholds.baseline_factor * [item[1], thresholds.baseline_floor_s] | max
  - record:
      containers: curve | length
      slowest_step_s: steps_s | max
      last_container_s: curve | map(attribute='seenT') | max - dark.value.t
