name: etcd-chaos
description: In a seeded storm of kills, pauses and partitions, ordinary reads stay linearizable and serializable ones do not.
layer: real

params:
  rounds: 8 # of the storm
  faults: [kill, pause, partition]

requires:
  commands:
    - {name: etcd, hint: "apt-get install etcd-server"}

matrix:
  reads: [linearizable, serializable]

services:
  etcd:
    replicas: 3
    network: own
    ports: [client, peer]
    command: >-
      etcd --name ${{ self.name }} --data-dir ${{ self.dir }} --pre-vote
      --listen-client-urls http://${{ self.addr.client }} --advertise-client-urls http://${{ self.addr.client }}
      --listen-peer-urls http://${{ self.addr.peer }} --initial-advertise-peer-urls http://${{ self.addr.peer }}
      --initial-cluster ${{ services.etcd | fill('{name}=http://{addr.peer}') | join(',') }}
    ready:
      http: http://${{ self.addr.client }}/health

probes:
  status:
    http: {url: "http://${{ self.addr.client }}/v3/maintenance/status", json: {}}
    parse: json

routines:
  # Wait until one of `args.nodes` has applied `args.writes` beyond those that any of them has now.
  progress:
    - id: now
      scrape: {probe: status, of: "${{ args.nodes }}", select: value.header.revision | int}
    - wait:
        probe: status
        of: ${{ args.nodes }}
        until: value.header.revision | int >= (now.value | values | max) + args.writes

steps:
  - start: etcd
  - let:
      nodes: services.etcd | pluck(it.addr.client)
      unsafe: matrix.reads == 'serializable'
  - id: ops
    background: true
    load:
      mix:
        put:
          grpc:
            target: ${{ nodes }}
            proto: etcd.proto
            call: etcdserverpb.KV/Put
            message: {key: "k${{ op.seq % 5 }}", value: "${{ op.seq }}"}
          history: {key: op.seq % 5, write: op.seq}
        get:
          grpc:
            target: ${{ nodes }}
            proto: etcd.proto
            call: etcdserverpb.KV/Range
            message: {key: "k${{ op.seq % 5 }}", serializable: "${{ unsafe }}"}
          history: {key: op.seq % 5, read: "value.kvs[0].value | int if value.kvs else none"}
      rate: 200
      request_timeout: 200ms
      allow_errors: true
  - call: {routine: progress, with: {nodes: "${{ services.etcd }}", writes: 20}}
  - id: storm
    chaos:
      of: etcd
      faults: ${{ params.faults }}
      count: ${{ params.rounds }}
      hold: {from: 500ms, to: 3s}
      rest: 200ms
      after_each:
        - call: {routine: progress, with: {nodes: ["${{ self }}"], writes: 20}}
  # A seed may choose no partition, or none that outlasts an election. This one lasts until the others have moved on.
  - id: last
    chaos:
      of: etcd
      faults:
        long_partition:
          do:
            - partition: ${{ self }}
            - call: {routine: progress, with: {nodes: "${{ services.etcd }}", writes: 100}}
          undo:
            - heal: ${{ self }}
      count: 1
      hold: 0s
      rest: 0s
  - join: {id: ops, stop: true}
  - id: found
    audit: {of: ops, model: register}

  - gate: {name: The faults reached the clients, that: ops.errors > 0}
  - if: not unsafe
    assert: {name: Ordinary reads are linearizable, that: found.valid}
  - if: unsafe
    assert: {name: The audit catches stale serializable reads, that: not found.valid}
  - record:
      linearizable: found.valid
      rounds: (storm.rounds + last.rounds) | length
      operations: found.ops
