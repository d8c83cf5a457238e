description: A gateway is stopped cleanly, without a drain. Its sessions move to the other one.
layer: synthetic
include: mesh.yaml

params:
  clients: 24
  workers: 2

steps:
  - call: crowd_first_gateway
  - stop: ${{ services.gateway[0] }}
  - wait:
      http: http://${{ services.clients.addr.status }}/totals
      parse: json
      within: ${{ 2 * thresholds.session_reclaim_s }}s
      until: value.reclaims + value.pawnLosses + value.refused == params.clients
  - call: still_served
  - id: after
    call: observe
  - let:
      seen: after.totals.value
      slowest_s: after.clients.value | map(attribute='reclaimSeconds') | max
  - assert:
      - name: Every session is reclaimed within the bound
        that: seen.reclaims == params.clients and slowest_s <= thresholds.session_reclaim_s
      - name: Every session keeps its id
        that: seen.sessionChanges == 0
  - record:
      reclaimed: seen.reclaims
  - if: seen.reclaims == params.clients
    record:
      slowest_reclaim_s: slowest_s
  - table:
      name: gateway-stop
      in: ${{ after.clients.value }}
      columns:
        client: item.name
        gateway: item.gateway
        reclaimed: item.reclaims > 0
        reclaimSeconds: item.reclaimSeconds if item.reclaims > 0
        sessionChanges: item.sessionChanges
