description: A gateway is killed outright, so it never releases its session claims.
layer: synthetic
tags: [soak]
include: mesh.yaml
params: {clients: 8, workers: 2}

steps:
  - call: crowd_first_gateway
  - id: death
    kill: ${{ services.gateway[0] }}
  - {id: clients, wait: {probe: answered}}
  - record:
      reclaimed: clients.value | count(it.reclaimed)
      refused: clients.value | count(it.refusal != '')
      all_answered_s: clients.ended_s - death.started_s
  - assert:
      - name: Every session is reclaimed after a hard loss
        that: values.reclaimed == params.clients
        known_gap: Nothing evicts a dead gateway's claims, so each reclaim is refused at the coordination deadline.
      # Pins the gap: any outcome between the two fails.
      - name: The sessions are all refused or all reclaimed
        that: params.clients in [values.refused, values.reclaimed]
  - table:
      name: gateway-kill
      in: ${{ clients.value }}
      columns: [client, reclaimed, refusal]
