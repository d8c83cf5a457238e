description: A full mesh held at a fixed shape. Each client's stream stays small and consistent.
layer: synthetic
tags: [soak]
include: mesh.yaml
params:
  clients: 120
  scenery: {default: 120, help: Entities in each container.}
  seconds: {default: 6, help: How long the full mesh is held.}

steps:
  - call: start_mesh
  - {id: before, scrape: {probe: totals}}
  - id: traffic
    background: true
    scrape: {probe: totals, every: 1s, select: "{'joined': value.joined, 'bytesIn': value.bytesIn}"}
  - sleep: ${{ params.seconds }}s # the measured window
  - join: {id: traffic, stop: true}
  - {id: after, call: settle}
  - assert:
      - name: No client is sent more than the bandwidth bound
        that: after.peak_bytes_per_s < thresholds.client_bytes_per_s
      - name: No client is sent state for an entity that it does not hold
        that: after.totals.orphanUpdates == 0
      - name: No client is given a second view of an entity
        that: after.totals.duplicateViews == 0
  - record:
      clients: after.totals.joined
      scenery: after.state.totals.serverDriven
      replicas_mean: after.clients | pluck(it.replicas) | mean
      client_mean_bytes_per_s: >-
        (after.totals.bytesIn - before.value.bytesIn) / (after.totals.t - before.value.t) / params.clients
      client_peak_bytes_per_s: after.peak_bytes_per_s
  - table:
      name: sustained
      in: ${{ after.clients }}
      columns: [client, gateway, replicas, peakBytesPerSec, orphanUpdates, duplicateViews]
