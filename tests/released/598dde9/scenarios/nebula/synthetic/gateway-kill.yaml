description: A gateway is killed outright, so it never releases its session claims.
layer: synthetic
tags: [soak]
include: mesh.yaml

params:
  clients: 8
  workers: 2

steps:
  - call: crowd_first_gateway
  - id: death
    kill: ${{ services.gateway[0] }}
  - id: answered
    wait:
      http: http://${{ services.clients.addr.status }}/totals
      parse: json
      every: 100ms
      until: value.reclaims + value.pawnLosses + value.refused == params.clients
  - id: after
    call: observe
  - let:
      seen: after.totals.value
  - assert:
      - name: Every session is reclaimed after a hard loss
        that: seen.reclaims == params.clients
        known_gap: Nothing evicts the claims of a dead gateway, so each reclaim is refused at the coordination deadline.
      # Pins the gap: any outcome between the two fails.
      - name: The sessions are all refused or all reclaimed
        that: params.clients in [seen.refused, seen.reclaims]
  - record:
      reclaimed: seen.reclaims
      refused: seen.refused
      all_answered_s: answered.ended_s - death.started_s
  - table:
      name: gateway-kill
      in: ${{ after.clients.value }}
      columns:
        client: item.name
        reclaimed: item.reclaims > 0
        refusal: item.refusal
