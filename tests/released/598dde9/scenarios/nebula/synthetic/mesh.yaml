# The stand-in mesh and the routines that the synthetic scenarios share. Each scenario sets its own shape.
include: ../thresholds.yaml

params:
  clients: 24
  workers: 4
  gateways: 2
  containers: {default: 4, help: Public containers.}
  scopes: {default: 0, help: "Keyed scopes. The clients are shared evenly among them and the public world."}
  scenery: {default: 30, help: Entities in each container.}
  ramp_seconds: {default: 0.5, help: The time over which the clients connect.}
  switches: {default: [], help: "Bugs to plant and gaps to close, from standin/switches.py."}

services:
  orchestrator:
    ports: [api]
    command: >-
      ${{ run.python }} ../standin/orchestrator.py --port ${{ self.ports.api }} --storage ${{ self.dir }}
      --workers ${{ params.workers }} --containers ${{ params.containers }} --scopes ${{ params.scopes }}
      --switches=${{ params.switches | join(',') }}
    ready:
      tcp: ${{ self.addr.api }}
  worker:
    replicas: ${{ params.workers }}
    ports: [world]
    command: >-
      ${{ run.python }} ../standin/worker.py --index ${{ self.index }} --port ${{ self.ports.world }}
      --orchestrator ${{ services.orchestrator.addr.api }} --scenery ${{ params.scenery }}
      --switches=${{ params.switches | join(',') }}
    ready:
      tcp: ${{ self.addr.world }}
  gateway:
    replicas: ${{ params.gateways }}
    ports: [clients]
    command: >-
      ${{ run.python }} ../standin/gateway.py --index ${{ self.index }} --port ${{ self.ports.clients }}
      --orchestrator ${{ services.orchestrator.addr.api }} --switches=${{ params.switches | join(',') }}
    ready:
      tcp: ${{ self.addr.clients }}
  clients:
    ports: [status]
    command: >-
      ${{ run.python }} ../standin/loadgen.py --gateway ${{ services.gateway | fill('{addr.clients}') | join(',') }}
      --clients ${{ params.clients }} --seconds 0 --ramp ${{ params.ramp_seconds }} --bot
      --scopes ${{ (['public'] + range(1, params.scopes + 1) | fill('scope-{}')) | join(',') }}
      --status-port ${{ self.ports.status }}
    ready:
      tcp: ${{ self.addr.status }}

routines:
  start_world:
    - start: orchestrator
    - start: worker
    - call: all_active

  all_active:
    - wait:
        http: http://${{ services.orchestrator.addr.api }}/api/state
        parse: json
        until: value.containers | map(attribute='state') | unique == ['active']

  # Start the clients, and wait until each has a pawn or has been refused.
  connect:
    - start: clients
    - id: totals
      wait:
        http: http://${{ services.clients.addr.status }}/totals
        parse: json
        until: value.withPawn + value.refused == params.clients

  # The same, for a scenario that means nothing without all of its clients.
  populate:
    - id: connected
      call: connect
    - gate:
        name: Every client is in the mesh
        that: connected.totals.value.withPawn == params.clients

  # `state` is what the orchestrator says; `totals` and `clients` are what the clients have seen.
  observe:
    - id: state
      scrape:
        http: http://${{ services.orchestrator.addr.api }}/api/state
        parse: json
    - id: totals
      scrape:
        http: http://${{ services.clients.addr.status }}/totals
        parse: json
    - id: clients
      scrape:
        http: http://${{ services.clients.addr.status }}/clients
        parse: json

  # A count of 0 from a client that hears nothing proves nothing, so wait for frames from well after now.
  still_served:
    - id: now
      scrape:
        http: http://${{ services.clients.addr.status }}/totals
        parse: json
    - id: served
      wait:
        http: http://${{ services.clients.addr.status }}/totals
        parse: json
        every: 100ms
        within: 5s
        until: value.oldestFrameT > now.value.t + 0.5 and value.withPawn == params.clients
    - assert:
        name: Every client has a pawn and is still sent frames
        that: served.met

  # Every client on the first gateway, and the others standing by.
  crowd_first_gateway:
    - call: start_world
    - start: ${{ services.gateway[0] }}
    - call: populate
    - start: ${{ services.gateway[1:] }}
