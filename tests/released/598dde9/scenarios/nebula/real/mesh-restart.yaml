description: A whole Nebula mesh is stopped and started. Its containers come back inside the budget.
layer: real
include: mesh.yaml

setup:
  - call: build

steps:
  - id: before
    call: start
  - let:
      expected: before.state.value.containers | length
      old_pids: before.state.value.workers | map(attribute='pid')
  - gate:
      name: The mesh has containers to restore
      that: expected > 0

  - id: stopped
    call: stop
  - id: curve
    background: true
    scrape:
      http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
      parse: json
      every: 250ms
      # Stored leases come back with the orchestrator, so only those of a new, live worker count.
      select: &progress >-
        {'liveWorkers': value.totals.liveWorkers,
         'containersOwned': value.containers | selectattr('state', '==', 'active') | selectattr('worker', 'in',
            value.workers | selectattr('alive') | rejectattr('pid', 'in', old_pids) | map(attribute='id')) | length}
  - call: launch
  - id: whole
    wait:
      http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
      parse: json
      every: 250ms
      within: ${{ 2 * expected * thresholds.restore_per_container_s }}s
      select: *progress
      until: value.containersOwned >= expected
  - join: {id: curve, stop: true}

  - let:
      restart_s: whole.ended_s - stopped.ended_s
      last: "[{'t_s': whole.ended_s, 'value': whole.value}] if whole.met else []"
  - table:
      name: mesh-restart-curve
      in: ${{ curve.samples | rejectattr('error') | selectattr('t_s', '<', whole.ended_s) + last }}
      columns:
        t: (item.t_s - stopped.ended_s) | round(2)
        containersOwned: item.value.containersOwned
        liveWorkers: item.value.liveWorkers
  - assert:
      name: Every container is owned again inside the budget
      that: whole.met and restart_s <= expected * thresholds.restore_per_container_s
  - if: whole.met
    record:
      containers: expected
      restart_s: restart_s
      per_container_s: restart_s / expected
