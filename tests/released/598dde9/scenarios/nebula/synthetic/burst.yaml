description: Every client joins at once, with no ramp.
layer: synthetic
include: mesh.yaml

params:
  clients: 150
  ramp_seconds: 0

steps:
  - call: start_world
  - start: gateway
  - id: burst
    call: connect
  - call: still_served
  - id: after
    call: observe
  - let:
      clients: after.clients.value
  - assert:
      - name: Nobody is refused
        that: after.totals.value.rejections == 0
      - name: Each client has its own session
        that: clients | map(attribute='session') | select | unique | length == params.clients
      - name: Each client has exactly one pawn
        that: clients | map(attribute='pawns') | unique == [1] and after.state.value.totals.bots == params.clients
  - record:
      joined: after.totals.value.joined
      all_answered_s: burst.totals.value.t
  - table:
      name: burst
      in: ${{ clients }}
      columns:
        client: item.name
        gateway: item.gateway
        session: item.session
        pawns: item.pawns
        rejections: item.rejections
