description: A whole Nebula mesh is stopped and started. The same containers come back inside the budget.
layer: real
include: [mesh.yaml, ../baseline.yaml]
params:
  baseline: {default: "", type: path, help: Another run's mesh-restart.csv.}
setup: [call: build]

probes:
  # Stored leases come back with the orchestrator, so only those of a new, live worker count.
  progress:
    probe: poll
    select: >-
      dict(live=value.totals.liveWorkers,
      begun=value.workers | any(it.alive and it.pid not in old_pids),
      owned=value.containers | where(it.id in expected and it.state == 'active' and
      value.workers | any(w.id == it.worker and w.alive and w.pid not in old_pids, as='w')) | pluck(it.id))

steps:
  - id: baseline
    if: params.baseline != ''
    call: {routine: read_baseline, with: {layer: real}}
  - {id: before, call: start}
  - let:
      expected: before.state.value.containers | pluck(it.id)
      old_pids: before.state.value.workers | pluck(it.pid)
      budget_s: thresholds.restore_per_container_s * expected | length
  - gate:
      name: The mesh has containers to restore
      that: expected != []

  - {id: stopped, call: stop}
  - {id: series, background: true, scrape: {probe: progress}}
  - call: launch
  - id: whole
    wait: {probe: progress, within: "${{ 2 * budget_s }}s", until: expected | all(it in value.owned)}
  - join: {id: series, stop: true}
  - let:
      restart_s: whole.ended_s - stopped.ended_s
      readings: series.samples | where(it.error is none) + [dict(t_s=whole.ended_s, value=whole.value)]
  - assert:
      - name: The same containers come back
        that: expected | all(it in whole.value.owned)
      - name: Every container is owned again inside the budget
        that: whole.met and restart_s <= budget_s
  - if: whole.met
    record: {containers: expected | length, restart_s: restart_s, per_container_s: restart_s / expected | length}
  - table:
      name: mesh-restart-curve
      in: ${{ readings }}
      columns:
        t: (item.t_s - stopped.ended_s) | round(2)
        containersOwned: item.value.owned | length
        liveWorkers: item.value.live

  # When each container was first owned, from the first new worker: the curve times restores, not Unity starting.
  - let:
      start_s: (readings | where(it.value.begun) | first).t_s
      curve: >-
        whole.value.owned | pluck(dict(container=id,
        seconds=(readings | where(id in it.value.owned) | first).t_s - start_s), as='id') | sort(attribute='seconds')
      steps_s: curve | pluck(it.seconds) | diff
  - table:
      name: mesh-restart
      in: ${{ curve }}
      columns: {step: index, container: item.container, seconds: item.seconds | round(3)}
  - if: params.baseline != ''
    assert:
      name: The same containers come back as in the baseline
      that: whole.value.owned | sort == baseline.curve | pluck(it.container) | sort
  - {if: params.baseline != '', call: compare_steps}
