description: A full mesh held at a fixed shape. Each client's stream stays small and consistent.
layer: synthetic
tags: [soak]
include: mesh.yaml

params:
  clients: 120
  scenery: {default: 120, help: Entities in each of the containers.}
  seconds: {default: 6, help: How long the shape is held once every client is in.}

steps:
  - call: start_world
  - start: gateway
  - call: populate
  - id: before
    call: observe
  - id: traffic
    background: true
    scrape:
      http: http://${{ services.clients.addr.status }}/totals
      parse: json
      every: 1s
      select: "{'joined': value.joined, 'bytesIn': value.bytesIn}"
  - sleep: ${{ params.seconds }}s # the measured window
  - join: {id: traffic, stop: true}
  - call: still_served
  - id: after
    call: observe
  - let:
      seen: after.totals.value
      peak_bytes_per_s: after.clients.value | map(attribute='peakBytesPerSec') | max
  - assert:
      - name: No client is sent more than the bandwidth bound
        that: peak_bytes_per_s < thresholds.client_bytes_per_s
      - name: No client is sent state for an entity that it does not hold
        that: seen.orphanUpdates == 0
      - name: No client is given a second view of an entity
        that: seen.duplicateViews == 0
  - record:
      clients: seen.joined
      scenery: after.state.value.totals.serverDriven
      replicas_mean: after.clients.value | mean(attribute='replicas')
      client_mean_bytes_per_s: >-
        (seen.bytesIn - before.totals.value.bytesIn) / (seen.t - before.totals.value.t) / params.clients
      client_peak_bytes_per_s: peak_bytes_per_s
  - table:
      name: sustained
      in: ${{ after.clients.value }}
      columns:
        client: item.name
        gateway: item.gateway
        replicas: item.replicas
        peakBytesPerSec: item.peakBytesPerSec
        orphanUpdates: item.orphanUpdates
        duplicateViews: item.duplicateViews
