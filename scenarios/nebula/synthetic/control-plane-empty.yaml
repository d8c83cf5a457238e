description: The orchestrator is killed under a running mesh, and comes back without its storage.
layer: synthetic
tags: [soak]
include: mesh.yaml
params: {clients: 8, workers: 2, gateways: 1}

routines:
  census:
    - {id: state, scrape: {probe: state}}
    - id: counts
      table:
        name: control-plane-empty
        columns:
          phase: args.phase
          gateways: state.value.gateways | length
          liveWorkers: state.value.totals.liveWorkers
          leases: state.value.containers | count(it.worker != '')
    - let: {row: counts.rows | first}

steps:
  - call: start_mesh
  - kill: orchestrator
  - start: {target: orchestrator, fresh: true}
  - {id: back, call: rejoin}
  - {id: totals, scrape: {probe: totals}}
  - assert:
      - name: The gateways register again
        that: back.gateways.met
      - name: No client is disconnected
        that: totals.value.reconnects == 0
      - name: The workers register again
        that: back.workers.met
        known_gap: A worker registers once, so an empty control plane has no workers or leases until they restart.
  - id: empty
    call: {routine: census, with: {phase: control plane empty}}
  - record: {gateways: empty.row.gateways, workers: empty.row.liveWorkers, leases: empty.row.leases}

  # The way out of the gap.
  - restart: worker
  - call: all_active
  - call: {routine: census, with: {phase: workers restarted}}
