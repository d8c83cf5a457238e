description: Keyed scopes laid over the public world. Nothing leaks between them, and each is measured apart.
layer: synthetic
tags: [soak]
include: mesh.yaml

params:
  clients: {default: 100, help: Shared evenly among the keyed scopes and the public world.}
  scopes: 4
  seconds: {default: 3, help: How long the shape is held once every client is in.}

steps:
  - call: start_world
  - start: gateway
  - call: populate
  - sleep: ${{ params.seconds }}s # the measured window
  - call: still_served
  - id: after
    call: observe
  - let:
      peak_bytes_per_s: after.clients.value | map(attribute='peakBytesPerSec') | max
  - assert:
      - name: No client hears of an entity outside its scope
        that: after.totals.value.leaks == 0
      - name: No client of any scope is sent more than the bandwidth bound
        that: peak_bytes_per_s < thresholds.client_bytes_per_s
  - record:
      leaks: after.totals.value.leaks
      client_peak_bytes_per_s: peak_bytes_per_s
  - table:
      name: many-scopes
      in: ${{ after.clients.value | groupby('scope') }}
      columns:
        scope: item.grouper
        clients: item.list | length
        replicasAvg: item.list | mean(attribute='replicas') | round(1)
        peakBytesPerSecAvg: item.list | mean(attribute='peakBytesPerSec') | round
        peakBytesPerSecMax: item.list | map(attribute='peakBytesPerSec') | max
        leaks: item.list | sum(attribute='leaks')
