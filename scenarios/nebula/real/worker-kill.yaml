description: A worker of a loaded Nebula mesh is killed. Its containers find an owner, and no client is disconnected.
layer: real
tags: [soak]
include: mesh.yaml
setup: [call: build]

steps:
  - gate:
      name: The kill comes before the load ends
      that: params.kill_after_seconds < params.seconds
  - call: start
  - id: load
    background: true
    call: {routine: drive, with: {name: worker-kill, ramp_seconds: "${{ params.ramp_seconds }}"}}
  - timeout: 5m # `dotnet run` compiles first
    wait: {probe: poll, until: value.gateways | any(it.activeClients > 0)}
  - sleep: ${{ params.kill_after_seconds }}s # the fault's place in the schedule

  - {id: before, scrape: {probe: state}}
  - let:
      victim: before.value.workers | where(it.id == params.kill_worker) | first
      lost: before.value.containers | where(it.worker == params.kill_worker)
      # The orchestrator may need its whole timeout to notice.
      budget_s: before.value.workerTimeoutSeconds + thresholds.restore_per_container_s * lost | length
  - gate:
      - name: The victim is a worker that owns containers
        that: lost != []
      - name: Clients are connected at the kill
        that: before.value.gateways | any(it.activeClients > 0)
  - id: death
    kill: {pid: "${{ victim.pid }}"}
  # By id, since other containers stream in meanwhile.
  - id: restored
    wait:
      probe: poll
      within: ${{ budget_s }}s
      select: value.containers | where(it.id in before.value.containers | pluck(it.id))
      until: >-
        lost | all(value | any(it.id == old.id and it.epoch > old.epoch), as='old')
        and value | all(it.state == 'active' and it.worker != '')

  - join: load
  - call: {routine: profiles, with: {name: worker-kill}}
  # A kill despawns the worker's pawns, so the load client's exit code says nothing here.
  - assert:
      - name: Every container is owned again inside the budget
        that: restored.met
        show: {why: restored.error}
      - name: No client is disconnected
        that: load.last.reconnects == 0
  - record: {containers: lost | length, pawn_losses: load.last.pawnLosses}
  - if: restored.met
    record: {restore_s: restored.ended_s - death.started_s}
