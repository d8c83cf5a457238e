description: Every worker is killed, and they come back one at a time. The restore curve is compared with a baseline.
layer: synthetic
include: [mesh.yaml, ../baseline.yaml]
params:
  baseline:
    default: mesh-restart.csv
    type: path
    help: A CSV of step, container and seconds, such as another run's mesh-restart.csv.

routines:
  desire:
    - request:
        http:
          url: http://${{ services.orchestrator.addr.api }}/api/desired
          json: {desired: "${{ args.workers }}"}

steps:
  - id: baseline
    call: {routine: read_baseline, with: {layer: synthetic}}
  - call: start_mesh
  - call: {routine: desire, with: {workers: 0}}
  - kill: worker
  - wait: {probe: totals, until: "value.containers == []"}
  # The new processes wait, parked, and are let in one by one: the curve times restores, not Python starting.
  - start: worker
  - wait: {probe: state, until: value.totals.parkedWorkers == params.workers}
  - {id: dark, scrape: {probe: totals}}
  - for_each:
      in: ${{ services.worker }}
      steps:
        - call: {routine: desire, with: {workers: "${{ index }}"}}
        - wait:
            probe: totals
            within: ${{ 2 * thresholds.restore_per_container_s }}s
            until: ('w' ~ index) in value.workers
  - {id: after, call: settle}

  # When clients first saw each container at its present epoch, in the order of the containers.
  - let:
      curve: after.totals.containers | pluck(dict(container=it.id, seconds=it.seenT - dark.value.t))
      steps_s: curve | pluck(it.seconds) | diff
  - table:
      name: mesh-restart
      in: ${{ curve }}
      columns:
        step: index
        container: item.container
        seconds: item.seconds | round(3)
        baselineSeconds: baseline.curve | where(it.container == item.container) | pluck(it.seconds) | first
  - assert:
      - name: The same containers come back as in the baseline
        that: curve | pluck(it.container) == baseline.curve | pluck(it.container)
      - name: The curve is monotonic
        that: steps_s | min >= 0
  - call: compare_steps
  - record:
      containers: curve | length
      slowest_step_s: steps_s | max
      last_container_s: curve | pluck(it.seconds) | max
