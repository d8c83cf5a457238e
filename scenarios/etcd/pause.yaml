name: etcd-pause
description: The etcd leader freezes under writes, as in a long garbage collection, and wakes once it is replaced.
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
  - id: old
    call: find_leader
  - pause: ${{ old.leader.instance }}
  - id: new
    call: find_leader
  - call: {routine: progress, with: {node: "${{ new.leader.instance }}", writes: 100}}
  - unpause: ${{ old.leader.instance }}
  - id: demoted
    wait:
      probe: status
      of: ${{ old.leader.instance }}
      within: 10s
      until: value.raftTerm | int > old.leader.value.raftTerm | int
  - call: {routine: progress, with: {node: "${{ old.leader.instance }}", writes: 100}}
  - join: {id: writes, stop: true}

  - gate:
      name: The pause reached the writers
      that: writes.faults[0].in_window and writes.faults[0].errors > 0
  - assert:
      - {name: The old leader learns of the election, that: demoted.met}
      - {name: The outage is inside the bound, that: writes.longest_gap_s < thresholds.outage_s}
  - call: {routine: nothing_lost, with: {node: "${{ old.leader.instance }}", acknowledged: "${{ writes.ok }}"}}
  - record:
      outage_s: writes.longest_gap_s
      errors: writes.errors
