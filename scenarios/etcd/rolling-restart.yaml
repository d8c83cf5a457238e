name: etcd-rolling-restart
description: Each of three etcd nodes is restarted in turn under writes.
layer: real
include: cluster.yaml

steps:
  - let:
      peers: services.etcd | fill('{addr.peer}')
  - start: etcd
  - id: writes
    background: true
    load:
      grpc:
        target: ${{ services.etcd | fill('{addr.client}') }}
        proto: etcd.proto
        call: etcdserverpb.KV/Put
        message: {key: "key-${{ op.seq }}", value: "${{ payload('256B') }}"}
      rate: ${{ params.rate }}
      request_timeout: 500ms
      allow_errors: true
  - call: {routine: progress, with: {node: "${{ services.etcd[0] }}", writes: 100}}
  - for_each:
      in: ${{ services.etcd }}
      as: node
      steps:
        - restart: ${{ node }}
        - call: {routine: progress, with: {node: "${{ node }}", writes: 100}}
  - join: {id: writes, stop: true}

  - gate:
      name: All three restarts fell inside the load
      that: writes.faults | count(it.in_window) == 3
  - assert:
      name: No outage is above the bound
      that: writes.longest_gap_s < thresholds.outage_s
  - call: {routine: nothing_lost, with: {node: "${{ services.etcd[0] }}", acknowledged: "${{ writes.ok }}"}}
  - record:
      outage_s: writes.longest_gap_s
      errors: writes.errors
