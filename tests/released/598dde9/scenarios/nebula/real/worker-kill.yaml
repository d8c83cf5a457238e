description: A worker of a loaded Nebula mesh is killed. Its containers find an owner, and no client is disconnected.
layer: real
tags: [soak]
include: mesh.yaml

setup:
  - call: build

steps:
  - gate:
      name: The kill comes before the load ends
      that: params.kill_after_seconds < params.seconds
  - call: start
  - id: load
    background: true
    call: {routine: drive, with: {name: worker-kill, ramp_seconds: "${{ params.ramp_seconds }}"}}
  - timeout: 5m # `dotnet run` compiles first
    wait:
      http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
      parse: json
      every: 250ms
      until: value.gateways | sum(attribute='activeClients') > 0
  - sleep: ${{ params.kill_after_seconds }}s # the fault's place in the schedule

  - id: before
    scrape:
      http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
      parse: json
  - let:
      lost: before.value.containers | selectattr('worker', '==', params.kill_worker) | fill('{id}@{epoch}')
      owned: before.value.containers | selectattr('worker') | length
  - gate:
      - name: The victim is a worker that owns containers
        that: lost | length > 0
      - name: Clients are connected at the kill
        that: before.value.gateways | sum(attribute='activeClients') > 0
  - let:
      victim: before.value.workers | selectattr('id', '==', params.kill_worker) | first
      # The orchestrator may need its whole timeout to notice.
      budget_s: before.value.workerTimeoutSeconds + thresholds.restore_per_container_s * lost | length
  - id: death
    kill: {pid: "${{ victim.pid }}"}
  - id: restored
    wait:
      http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
      parse: json
      every: 100ms
      within: ${{ budget_s }}s
      select: value.containers | selectattr('worker') | selectattr('state', '==', 'active') | fill('{id}@{epoch}')
      until: value | length >= owned and value | select('in', lost) == []

  - join: load
  - call: {routine: profiles, with: {name: worker-kill}}
  # A kill despawns the worker's pawns, so the load client's exit code says nothing here.
  - assert:
      - name: Every container is owned again inside the budget
        that: restored.met
      - name: No client is disconnected
        that: load.rows.value[-1].reconnects == 0
  - record:
      containers: lost | length
      pawn_losses: load.rows.value[-1].pawnLosses
  - if: restored.met
    record:
      restore_s: restored.ended_s - death.started_s
