description: Every client joins at once, with no ramp.
layer: synthetic
include: mesh.yaml
params: {clients: 150, ramp_seconds: 0}

steps:
  - call: start_world
  - start: gateway
  - {id: burst, call: connect}
  - {id: after, call: settle}
  - assert:
      - name: Nobody is refused
        that: after.totals.rejections == 0
      - name: Each client has its own session
        that: after.clients | pluck(it.session) | select | unique | length == params.clients
      - name: Each client has exactly one pawn
        that: after.clients | all(it.pawns == 1) and after.state.totals.bots == params.clients
  - record: {joined: after.totals.joined, all_answered_s: burst.totals.value.t}
  - table:
      name: burst
      in: ${{ after.clients }}
      columns: [client, gateway, session, pawns, rejections]
