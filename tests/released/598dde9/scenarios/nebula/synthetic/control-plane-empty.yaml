description: The orchestrator is killed under a running mesh, and comes back without its storage.
layer: synthetic
tags: [soak]
include: mesh.yaml

params:
  clients: 8
  workers: 2
  gateways: 1

steps:
  - call: start_world
  - start: gateway
  - call: populate

  - kill: orchestrator
  - start: {target: orchestrator, fresh: true}
  - id: gateways
    wait:
      http: http://${{ services.orchestrator.addr.api }}/api/state
      parse: json
      within: ${{ thresholds.control_plane_stall_s }}s
      until: value.gateways | length == params.gateways
  - id: workers
    wait:
      http: http://${{ services.orchestrator.addr.api }}/api/state
      parse: json
      every: 100ms
      within: ${{ thresholds.control_plane_stall_s }}s
      until: value.totals.liveWorkers == params.workers
  - id: empty
    call: observe
  - assert:
      - name: The gateways register again
        that: gateways.met
      - name: No client is disconnected
        that: empty.totals.value.reconnects == 0
      - name: The workers register again
        that: workers.met
        known_gap: A worker registers once, so an empty control plane has no workers or leases until they are restarted.
  - record:
      gateways: empty.state.value.gateways | length
      workers: empty.state.value.totals.liveWorkers
      leases: empty.state.value.containers | selectattr('worker') | length

  # The way out of the gap.
  - restart: worker
  - call: all_active
  - id: recovered
    call: observe
  - table:
      name: control-plane-empty
      in:
        - {phase: control plane empty, state: "${{ empty.state.value }}"}
        - {phase: workers restarted, state: "${{ recovered.state.value }}"}
      columns:
        phase: item.phase
        gateways: item.state.gateways | length
        liveWorkers: item.state.totals.liveWorkers
        leases: item.state.containers | selectattr('worker') | length
