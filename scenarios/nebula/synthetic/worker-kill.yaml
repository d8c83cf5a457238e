description: A worker is killed while clients watch its container.
layer: synthetic
include: mesh.yaml
params: {clients: 40, kill_worker: w2}

steps:
  - call: start_mesh
  - {id: before, call: settle}
  - let:
      victim: before.state.workers | where(it.id == params.kill_worker) | first
      lost: victim.containers
      budget_s: thresholds.restore_per_container_s * lost | length
  - gate:
      name: Clients are watching the victim
      that: victim.id in before.totals.workers

  - id: death
    kill: ${{ services.worker[victim.index - 1] }}
  # Restored means that clients hold the containers again, at a later epoch.
  - id: restored
    wait:
      probe: totals
      within: ${{ 2 * budget_s }}s
      until: lost | all(it in value.containers | reject('in', before.totals.containers) | pluck(it.id))
  - let: {restore_s: restored.ended_s - death.started_s}
  - {id: after, call: settle}

  - assert:
      - name: The gateways drop the dead worker's entities
        that: victim.id not in after.totals.workers
      - name: No client is disconnected
        that: after.totals.reconnects == 0
      - name: The restore is inside the per-container budget
        that: restored.met and restore_s <= budget_s
      - name: No entity comes back twice
        that: after.totals.duplicateEntities == 0
      - name: The world has as much scenery as before
        that: after.state.totals.serverDriven == before.state.totals.serverDriven
      - name: Each piece of scenery comes back
        that: after.state.scenery == before.state.scenery
  - record: {containers: lost | length, orphan_updates: after.totals.orphanUpdates}
  - if: restored.met
    record: {restore_s: restore_s}
  - table:
      name: worker-kill
      columns:
        worker: victim.id
        containers: lost | length
        restoreSeconds: restore_s | round(3) if restored.met
        reconnects: after.totals.reconnects
        orphanUpdates: after.totals.orphanUpdates
        duplicateEntities: after.totals.duplicateEntities
