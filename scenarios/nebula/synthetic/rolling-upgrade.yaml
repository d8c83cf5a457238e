description: Each gateway is drained and replaced under load, at one protocol version. Other versions are tried too.
layer: synthetic
include: mesh.yaml
params: {workers: 2}

services:
  visitors:
    ports: [status]
    command: >-
      ${{ run.python }} ../standin/loadgen.py --gateway ${{ services.gateway[0].addr.clients }}
      --clients 3 --protocols 17,18,19 --name-prefix visitor --seconds 0 --ramp 0 --status-port ${{ self.ports.status }}
    ready: {tcp: "${{ self.addr.status }}"}

steps:
  - call: start_world
  - start: gateway
  - start: visitors
  - id: visits
    wait:
      http: http://${{ services.visitors.addr.status }}/clients
      parse: json
      until: value | all(it.joined or it.refusal != '')
  - stop: visitors
  - let:
      admitted: visits.value | where(it.joined) | pluck(it.protocol)
  - assert:
      - name: Protocol 18, the gateway's own, is admitted
        that: 18 in admitted
      - name: Protocol 17 is admitted
        that: 17 in admitted
        known_gap: A gateway has no minimum version, so an upgrade cannot span two protocols.
      - name: Protocol 19 is admitted
        that: 19 in admitted
        known_gap: A gateway does not negotiate, so an upgrade cannot span two protocols.
  - table:
      name: rolling-upgrade-protocols
      in: ${{ visits.value }}
      columns: {protocol: item.protocol, admitted: item.joined, refusal: item.refusal}

  - call: populate
  - for_each:
      in: ${{ services.gateway }}
      steps:
        - request:
            http:
              url: http://${{ services.orchestrator.addr.api }}/api/gateways/drain
              json: {id: "gw${{ index }}", draining: true}
        - id: drained
          wait:
            probe: clients
            within: ${{ thresholds.session_reclaim_s }}s
            until: value | all(it.joined and it.gateway != 'gw' ~ index)
        - assert:
            name: A drain moves every client off gw${{ index }} within the reclaim bound
            that: drained.met
        - restart: ${{ item }}
  - {id: after, call: settle}
  - assert:
      name: Every session is kept across the replacement
      that: after.clients | all(it.reclaimed and it.sessionChanges == 0)
  - record:
      reclaims: after.totals.reclaims
      session_changes: after.totals.sessionChanges
      slowest_reclaim_s: after.slowest_reclaim_s
  - table:
      name: rolling-upgrade
      in: ${{ after.clients }}
      columns: [client, gateway, reclaims, reclaimSeconds, sessionChanges, pawnLosses]
