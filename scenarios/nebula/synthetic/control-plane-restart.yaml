description: The orchestrator is killed under a running mesh, and comes back with its storage.
layer: synthetic
include: mesh.yaml

steps:
  - call: start_mesh
  - {id: before, call: settle}
  - {id: death, kill: orchestrator}
  - start: orchestrator
  - {id: back, call: rejoin}
  - {id: after, call: settle}

  - let:
      whole: back.gateways.met and back.workers.met
      stall_s: back.ended_s - death.started_s
      lease: "'{id}: {worker}, {state}, epoch {epoch}'"
  - assert:
      - name: Every lease has the same owner, state and epoch
        that: after.state.containers | fill(lease) == before.state.containers | fill(lease)
      - name: The stall is inside the bound
        that: whole and stall_s <= thresholds.control_plane_stall_s
      - name: No client is disconnected
        that: after.totals.reconnects == 0
      - name: No session id changes
        that: after.totals.sessionChanges == 0
  - if: whole
    record: {stall_s: stall_s}
  - record: {leases: after.state.containers | length}
  - table:
      name: control-plane-restart
      in: ${{ after.state.containers }}
      columns:
        container: item.id
        worker: item.worker
        state: item.state
        epoch: item.epoch
        unchanged: item in before.state.containers
        stallSeconds: stall_s | round(3) if whole
