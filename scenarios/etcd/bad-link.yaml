name: etcd-bad-link
description: The links to one etcd follower are delayed, then cut, then healed, while the leader takes writes.
layer: real
include: cluster.yaml

params:
  delay_ms: {default: 40, help: The delay in each direction.}
  hosts: {default: [], choices: [localhost], help: "No other host can reach the links, which are on loopback."}

services:
  peer_link:
    replicas: 3
    proxy: ${{ services.etcd[self.index - 1].addr.peer }}
  client_link:
    replicas: 3
    proxy: ${{ services.etcd[self.index - 1].addr.client }}

steps:
  - let:
      peers: services.peer_link | fill('{addr.proxy}')
  - start: [peer_link, client_link]
  - start: etcd
  - id: found
    call: find_leader
  - let:
      leader: found.leader.instance
      victim: services.etcd[leader.index % 3]
      links: "[services.peer_link[victim.index - 1], services.client_link[victim.index - 1]]"
  - id: direct
    background: true
    load:
      grpc: &put
        target: ${{ leader.addr.client }}
        proto: etcd.proto
        call: etcdserverpb.KV/Put
        message: {key: "key-${{ op.seq }}", value: "${{ payload('256B') }}"}
      rate: ${{ params.rate }}
      request_timeout: 500ms
      allow_errors: true
  - id: linked
    background: true
    load:
      grpc: &linked
        <<: *put
        target: ${{ links[1].addr.proxy }}
        message: {key: "linked-${{ op.seq }}", value: "${{ payload('256B') }}"}
      rate: ${{ params.rate / 5 }}
      request_timeout: 500ms
      allow_errors: true
  - call: {routine: progress, with: {node: "${{ leader }}", writes: "${{ params.rate }}"}}

  - shape: {target: "${{ links }}", delay: "${{ params.delay_ms }}ms"}
  - id: delayed
    load: {grpc: *linked, count: 10, concurrency: 1}
  - shape: {target: "${{ links }}", cut: silent}
  - call: {routine: progress, with: {node: "${{ leader }}", writes: "${{ 2 * params.rate }}"}}
  - shape: ${{ links }}
  - id: healed
    load: {grpc: *linked, count: 50, concurrency: 1}
  - call: {routine: progress, with: {node: "${{ victim }}", writes: "${{ params.rate }}"}}
  - join: {id: [direct, linked], stop: true}

  - gate:
      - {name: The delay reached the follower's clients, that: delayed.latency_ms.min >= 2 * params.delay_ms}
      - {name: The cut reached them, that: linked.longest_gap_s > 1}
  - assert:
      - {name: The leader's clients see no outage above the bound, that: direct.longest_gap_s < thresholds.outage_s}
      - {name: The follower is fast again once healed, that: healed.latency_ms.p50 < 2 * params.delay_ms}
  - call: {routine: nothing_lost, with: {node: "${{ victim }}", acknowledged: "${{ direct.ok }}"}}
  - record:
      delayed_p50_ms: delayed.latency_ms.p50
      healed_p50_ms: healed.latency_ms.p50
      follower_outage_s: linked.longest_gap_s
      leader_outage_s: direct.longest_gap_s

report:
  notes:
    - >-
      The shaped links carry two kinds of connection: those of the loads `linked`, `delayed` and `healed` to the
      follower's client port, and those that the other two nodes open to its peer port. The connections that the
      follower opens go through the other nodes' links, which stay sound, so this is no full partition. The load
      `direct` and the probes cross no link.
