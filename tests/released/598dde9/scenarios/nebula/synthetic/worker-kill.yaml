description: A worker is killed while clients watch its container.
layer: synthetic
include: mesh.yaml

params:
  clients: 40
  kill_worker: w2

steps:
  - call: start_world
  - start: gateway
  - call: populate
  - call: still_served
  - id: before
    call: observe
  - let:
      victim: before.state.value.workers | selectattr('id', '==', params.kill_worker) | first
  - let:
      budget_s: thresholds.restore_per_container_s * victim.containers | length
  - gate:
      name: Clients are watching the victim
      that: victim.id in before.totals.value.workers

  - id: death
    kill: ${{ services.worker[victim.index - 1] }}
  # Restored means that clients hold the containers again, at a later epoch.
  - id: restored
    wait:
      http: http://${{ services.clients.addr.status }}/totals
      parse: json
      within: ${{ 2 * budget_s }}s
      until: >-
        value.containers | selectattr('id', 'in', victim.containers) | reject('in', before.totals.value.containers)
        | length == victim.containers | length
  - let:
      restore_s: restored.ended_s - death.started_s
  - call: still_served
  - id: after
    call: observe

  - assert:
      - name: The gateways drop the dead worker's entities
        that: victim.id not in after.totals.value.workers
      - name: No client is disconnected
        that: after.totals.value.reconnects == 0
      - name: The restore is inside the per-container budget
        that: restored.met and restore_s <= budget_s
      - name: No entity comes back twice
        that: after.totals.value.duplicateEntities == 0
      - name: The world has as much scenery as before
        that: after.state.value.totals.serverDriven == before.state.value.totals.serverDriven
  - record:
      containers: victim.containers | length
      orphan_updates: after.totals.value.orphanUpdates
  - if: restored.met
    record:
      restore_s: restore_s
  - table:
      name: worker-kill
      columns:
        worker: victim.id
        containers: victim.containers | length
        restoreSeconds: restore_s | round(3) if restored.met
        reconnects: after.totals.value.reconnects
        orphanUpdates: after.totals.value.orphanUpdates
        duplicateEntities: after.totals.value.duplicateEntities
