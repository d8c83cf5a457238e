description: A gateway is stopped cleanly, without a drain. Its sessions move to the other one.
layer: synthetic
include: mesh.yaml
params: {workers: 2}

steps:
  - call: crowd_first_gateway
  - stop: ${{ services.gateway[0] }}
  - wait: {probe: answered, within: "${{ 2 * thresholds.session_reclaim_s }}s"}
  - {id: after, call: settle}
  - assert:
      - name: Every session is reclaimed within the bound
        that: after.clients | all(it.reclaimed and it.reclaimSeconds <= thresholds.session_reclaim_s)
      - name: Every session keeps its id
        that: after.totals.sessionChanges == 0
  - record: {reclaimed: after.clients | count(it.reclaimed)}
  - if: values.reclaimed == params.clients
    record: {slowest_reclaim_s: after.slowest_reclaim_s}
  - table:
      name: gateway-stop
      in: ${{ after.clients }}
      columns:
        client: item.client
        gateway: item.gateway
        reclaimed: item.reclaimed
        reclaimSeconds: item.reclaimSeconds if item.reclaimed
        sessionChanges: item.sessionChanges
