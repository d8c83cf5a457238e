description: Keyed scopes laid over the public world. Nothing leaks between them, and each is measured apart.
layer: synthetic
tags: [soak]
include: mesh.yaml
params:
  clients: {default: 100, help: Shared evenly among the scopes and the public world.}
  scopes: 4
  seconds: {default: 3, help: How long the full mesh is held.}

steps:
  - call: start_mesh
  - sleep: ${{ params.seconds }}s # the measured window
  - {id: after, call: settle}
  - assert:
      - name: No client hears of an entity outside its scope
        that: after.totals.leaks == 0
      - name: No client of any scope is sent more than the bandwidth bound
        that: after.peak_bytes_per_s < thresholds.client_bytes_per_s
  - record: {leaks: after.totals.leaks, client_peak_bytes_per_s: after.peak_bytes_per_s}
  - table:
      name: many-scopes
      in: ${{ after.clients | groupby('scope') }}
      columns:
        scope: item.grouper
        clients: item.list | length
        replicasAvg: item.list | pluck(it.replicas) | mean | round(1)
        peakBytesPerSecAvg: item.list | pluck(it.peakBytesPerSec) | mean | round
        peakBytesPerSecMax: item.list | pluck(it.peakBytesPerSec) | max
        leaks: item.list | pluck(it.leaks) | sum
