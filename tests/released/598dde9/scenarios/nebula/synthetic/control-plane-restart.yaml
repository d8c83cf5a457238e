description: The orchestrator is killed under a running mesh, and comes back with its storage.
layer: synthetic
include: mesh.yaml

params:
  clients: 24

steps:
  - call: start_world
  - start: gateway
  - call: populate
  - id: before
    call: observe

  - id: death
    kill: orchestrator
  - start: orchestrator
  - id: back
    wait:
      http: http://${{ services.orchestrator.addr.api }}/api/state
      parse: json
      until: value.totals.liveWorkers == params.workers and value.gateways | selectattr('ready') | length == params.gateways
  - call: still_served
  - id: after
    call: observe

  - let:
      stall_s: back.ended_s - death.started_s
      lease: "'{id}: {worker}, {state}, epoch {epoch}'"
  - assert:
      - name: Every lease has the same owner, state and epoch
        that: after.state.value.containers | fill(lease) == before.state.value.containers | fill(lease)
      - name: The stall is inside the bound
        that: stall_s <= thresholds.control_plane_stall_s
      - name: No client is disconnected
        that: after.totals.value.reconnects == 0
      - name: No session id changes
        that: after.totals.value.sessionChanges == 0
  - record:
      stall_s: stall_s
      leases: after.state.value.containers | length
  - table:
      name: control-plane-restart
      in: ${{ after.state.value.containers }}
      columns:
        container: item.id
        worker: item.worker
        state: item.state
        epoch: item.epoch
        unchanged: item in before.state.value.containers
        stallSeconds: stall_s | round(3)
