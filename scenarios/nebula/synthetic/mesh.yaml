# The stand-in mesh and what the synthetic scenarios share. Each sets its own shape.
include: ../thresholds.yaml

params:
  clients: 24
  workers: 4
  gateways: 2
  containers: {default: 4, help: Public containers.}
  scopes: {default: 0, help: Keyed scopes. They and the public world share the clients evenly.}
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
    ready: {tcp: "${{ self.addr.api }}"}
  worker:
    replicas: ${{ params.workers }}
    ports: [world]
    command: >-
      ${{ run.python }} ../standin/worker.py --index ${{ self.index }} --port ${{ self.ports.world }}
      --orchestrator ${{ services.orchestrator.addr.api }} --scenery ${{ params.scenery }}
      --switches=${{ params.switches | join(',') }}
    ready: {tcp: "${{ self.addr.world }}"}
  gateway:
    replicas: ${{ params.gateways }}
    ports: [clients]
    command: >-
      ${{ run.python }} ../standin/gateway.py --index ${{ self.index }} --port ${{ self.ports.clients }}
      --orchestrator ${{ services.orchestrator.addr.api }} --switches=${{ params.switches | join(',') }}
    ready: {tcp: "${{ self.addr.clients }}"}
  clients:
    ports: [status]
    command: >-
      ${{ run.python }} ../standin/loadgen.py --gateway ${{ services.gateway | pluck(it.addr.clients) | join(',') }}
      --clients ${{ params.clients }} --seconds 0 --ramp ${{ params.ramp_seconds }} --bot
      --scopes ${{ (['public'] + range(1, params.scopes + 1) | fill('scope-{}')) | join(',') }}
      --status-port ${{ self.ports.status }}
    ready: {tcp: "${{ self.addr.status }}"}

probes:
  # What the orchestrator says.
  state: {http: "http://${{ services.orchestrator.addr.api }}/api/state", parse: json}
  # What the clients have seen, together and each.
  totals: {http: "http://${{ services.clients.addr.status }}/totals", parse: json}
  clients:
    http: http://${{ services.clients.addr.status }}/clients
    parse: json
    select: value | pluck(dict(it, client=it.name, reclaimed=it.reclaims > 0 and it.pawnLosses == 0))
  answered: {probe: clients, until: value | all(it.reclaims + it.pawnLosses + it.rejections > 0)}

routines:
  start_world:
    - start: orchestrator
    - start: worker
    - call: all_active

  all_active:
    - wait: {probe: state, until: value.containers | all(it.state == 'active')}

  # Start the clients, and wait until each has a pawn or has been refused.
  connect:
    - start: clients
    - id: totals
      wait: {probe: totals, until: value.withPawn + value.refused == params.clients}

  # The same, for a scenario that means nothing without all of its clients.
  populate:
    - {id: connected, call: connect}
    - gate:
        name: Every client is in the mesh
        that: connected.totals.value.withPawn == params.clients

  start_mesh:
    - call: start_world
    - start: gateway
    - call: populate

  # Every client on the first gateway, and the others standing by.
  crowd_first_gateway:
    - call: start_world
    - start: ${{ services.gateway[0] }}
    - call: populate
    - start: ${{ services.gateway[1:] }}

  # Wait for each member, by id, to be back in the control plane.
  rejoin:
    - id: gateways
      wait:
        probe: state
        within: ${{ thresholds.control_plane_stall_s }}s
        until: services.gateway | fill('gw{index}') | all(it in value.gateways | where(it.ready) | pluck(it.id))
    - id: workers
      wait:
        probe: state
        within: ${{ thresholds.control_plane_stall_s }}s
        until: services.worker | fill('w{index}') | all(it in value.workers | where(it.alive) | pluck(it.id))

  observe:
    - {id: state, scrape: {probe: state}}
    - {id: totals, scrape: {probe: totals}}
    - {id: clients, scrape: {probe: clients}}

  # A count of 0 from a client that hears nothing proves nothing, so wait for frames from well after now.
  still_served:
    - {id: now, scrape: {probe: totals}}
    - id: served
      wait:
        probe: totals
        within: 5s
        until: value.oldestFrameT > now.value.t + 0.5 and value.withPawn == params.clients
    - assert:
        name: Every client has a pawn and is still sent frames
        that: served.met

  settle:
    - call: still_served
    - {id: now, call: observe}
    - let:
        state: now.state.value
        totals: now.totals.value
        clients: now.clients.value
        peak_bytes_per_s: clients | pluck(it.peakBytesPerSec) | max
        slowest_reclaim_s: clients | pluck(it.reclaimSeconds) | max
