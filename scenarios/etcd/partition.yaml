name: etcd-partition
description: With the leader cut off from its peers, ordinary reads stay linearizable and serializable ones are stale.
layer: real
requires: {commands: [{name: etcd, hint: "apt-get install etcd-server"}]}
matrix: {reads: [linearizable, serializable]}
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
    ready: {http: "http://${{ self.addr.client }}/health"}
probes:
  status: {of: etcd, http: {url: "http://${{ self.addr.client }}/v3/maintenance/status", json: {}}, parse: json}
steps:
  - start: etcd
  - let: {nodes: services.etcd | pluck(it.addr.client), stale: matrix.reads == 'serializable'}
  - id: ops
    background: true
    load:
      mix:
        put:
          grpc: {target: "${{ nodes }}", proto: etcd.proto, call: etcdserverpb.KV/Put,
                 message: {key: "k${{ op.seq % 5 }}", value: "${{ op.seq }}"}}
          history: {key: op.seq % 5, write: op.seq}
        get:
          grpc: {target: "${{ nodes }}", proto: etcd.proto, call: etcdserverpb.KV/Range,
                 message: {key: "k${{ op.seq % 5 }}", serializable: "${{ stale }}"}}
          history: {key: op.seq % 5, read: "value.kvs[0].value | int if value.kvs else none"}
      rate: 200
      request_timeout: 200ms
      allow_errors: true
  - {id: old, wait: {probe: status, until: value.header.member_id == value.leader and value.header.revision | int > 50}}
  - partition: ${{ old.instance }}
  - {id: cut, wait: {probe: status, until: value.header.revision | int > old.value.header.revision | int + 150}}
  - {id: healed, heal: "${{ old.instance }}"}
  - wait: {probe: status, of: "${{ old.instance }}", until: value.header.revision | int > cut.value.header.revision | int}
  - join: {id: ops, stop: true}
  - {id: found, audit: {of: ops, model: register}}
  - gate: {name: The others went on without the leader, that: healed.dropped > 0 and cut.instance.name != old.instance.name}
  - {if: not stale, assert: {name: Ordinary reads are linearizable, that: found.valid}}
  - {if: stale, assert: {name: The audit catches stale serializable reads, that: not found.valid}}
  - record: {linearizable: found.valid, operations: found.ops, dropped: healed.dropped}
