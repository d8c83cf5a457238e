name: etcd-leader-kill
description: What a writer sees when the leader dies.
layer: real

params:
  rate: 200

requires:
  commands: [etcd]

thresholds:
  outage_s: {value: 3, basis: "two election timeouts of at most 1 s each, plus a deadline"}

services:
  etcd:
    replicas: 3
    ports: [client, peer]
    command: >-
      etcd --name ${{ self.name }} --data-dir ${{ self.dir }}
      --listen-client-urls http://${{ self.addr.client }} --advertise-client-urls http://${{ self.addr.client }}
      --listen-peer-urls http://${{ self.addr.peer }} --initial-advertise-peer-urls http://${{ self.addr.peer }}
      --initial-cluster ${{ services.etcd | fill('{name}=http://{addr.peer}') | join(',') }}
    ready:
      http: http://${{ self.addr.client }}/health

steps:
  - start: etcd
  - id: writes
    background: true
    load:
      grpc:
        target: ${{ services.etcd | fill('{addr.client}') }}
        proto: etcd.proto
        call: etcdserverpb.KV/Put
        message:
          key: key-${{ op.seq }}
          value: ${{ payload('256B') }}
      rate: ${{ params.rate }}
      duration: 10s
      request_timeout: 200ms
      allow_errors: true
  - sleep: 3s
  - id: leader
    wait:
      of: etcd
      http: http://${{ self.addr.client }}/metrics
      parse: prometheus
      until: value | metric('etcd_server_is_leader') == 1
  - kill: ${{ leader.instance }}
  - join: writes
  - assert: writes.longest_gap_s < thresholds.outage_s
  - record:
      outage_s: writes.longest_gap_s
