description: Each gateway is drained and replaced under load, at one protocol version. Other versions are tried too.
layer: synthetic
include: mesh.yaml

params:
  clients: 24
  workers: 2

services:
  visitors:
    ports: [status]
    command: >-
      ${{ run.python }} ../standin/loadgen.py --gateway ${{ services.gateway[0].addr.clients }}
      --clients 3 --protocols 17,18,19 --name-prefix visitor --seconds 0 --ramp 0 --status-port ${{ self.ports.status }}
    ready:
      http: http://${{ self.addr.status }}/totals
      parse: json
      until: value.joined + value.refused == 3

steps:
  - call: start_world
  - start: gateway

  - start: visitors
  - id: visits
    scrape:
      http: http://${{ services.visitors.addr.status }}/clients
      parse: json
  - stop: visitors
  - let:
      admitted: visits.value | selectattr('joined') | map(attribute='protocol')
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
      columns:
        protocol: item.protocol
        admitted: item.joined
        refusal: item.refusal

  - call: populate
  - for_each:
      in: ${{ services.gateway }}
      steps:
        - request:
            http:
              url: http://${{ services.orchestrator.addr.api }}/api/gateways/drain
              method: POST
              json: {id: "gw${{ index }}", draining: true}
        - id: drained
          wait:
            http: http://${{ services.clients.addr.status }}/clients
            parse: json
            select: value | map(attribute='gateway') | unique
            within: ${{ thresholds.session_reclaim_s }}s
            until: value | select('in', ['gw' ~ index, '']) == []
        - assert:
            name: A drain moves every client off gw${{ index }} within the reclaim bound
            that: drained.met
        - restart: ${{ item }}
  - call: still_served
  - id: after
    call: observe
  - assert:
      name: Every session is kept across the replacement
      that: after.clients.value | map(attribute='reclaims') | min > 0 and after.totals.value.sessionChanges == 0
  - record:
      reclaims: after.totals.value.reclaims
      session_changes: after.totals.value.sessionChanges
      slowest_reclaim_s: after.clients.value | map(attribute='reclaimSeconds') | max
  - table:
      name: rolling-upgrade
      in: ${{ after.clients.value }}
      columns:
        client: item.name
        gateway: item.gateway
        reclaims: item.reclaims
        reclaimSeconds: item.reclaimSeconds
        sessionChanges: item.sessionChanges
        pawnLosses: item.pawnLosses
