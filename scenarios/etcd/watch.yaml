name: etcd-watch
description: Whether watchers hear of every write, and how late, when the leader dies.
layer: real

include: cluster.yaml

params:
  watchers: {default: 4, help: The streams that are held open to the followers.}
  prefix: {default: key-, help: The keys that are watched. Those that are written start with key-.}

thresholds:
  lag_ms: {value: 500, basis: "a write and its event take milliseconds; those that wait out the election are under 10%"}

probes:
  # Counts from key- to key., in base64. A node answers only when it has applied every write so far.
  keys:
    http: {url: "http://${{ self.addr.client }}/v3/kv/range", json: {key: a2V5LQ==, range_end: a2V5Lg==, count_only: true}}
    parse: json

steps:
  - let:
      peers: services.etcd | fill('{addr.peer}')
  - start: etcd
  - {id: old, call: find_leader}
  - let:
      followers: services.etcd | rejectattr('name', 'eq', old.leader.instance.name) | list

  # The leader's death breaks no stream to a follower, so these must miss nothing and see no error.
  - id: steady
    background: true
    load:
      grpc:
        <<: &watch
          proto: etcd.proto
          call: etcdserverpb.Watch/Watch
          message: {create_request: {key: "${{ params.prefix }}", range_end: "${{ params.prefix }}~"}}
        target: ${{ followers | fill('{addr.client}') }}
      <<: &watching
        watch: true
        request_timeout: 10s
        expect:
          - {name: not cancelled, that: not value.canceled}
          - {name: one event to a message, that: value.events | length <= 1}
        # Each value is the time at which it was written. The message that confirms a watch has no event.
        sent_at: value.events[0].kv.value | float if value.events else none
      concurrency: ${{ params.watchers }}

  # One of these three is on the leader, and has to move. It misses what is written meanwhile.
  - id: moving
    background: true
    load:
      grpc: {<<: *watch, target: "${{ services.etcd | fill('{addr.client}') }}"}
      <<: *watching
      concurrency: 3
      processes: 1
      allow_errors: true
  - sleep: 1s

  - id: writes
    background: true
    load:
      grpc:
        target: ${{ followers | fill('{addr.client}') }}
        proto: etcd.proto
        call: etcdserverpb.KV/Put
        message: {key: "key-${{ op.seq }}", value: "${{ op.time | string }}"}
      rate: ${{ params.rate }}
      duration: 6s
      request_timeout: 200ms
      allow_errors: true
  - sleep: 2s
  - kill: ${{ old.leader.instance }}
  - join: writes
  - {id: after, wait: {probe: keys, of: "${{ followers[0] }}"}}
  - wait: {probe: keys, of: "${{ followers[1] }}"}
  - sleep: 100ms
  - join: {id: steady, stop: true}
  - join: {id: moving, stop: true}

  # Each write that took effect, acknowledged or not, is one key and one event.
  - let:
      written: after.value.count | int
      longest_gap_ms: "[steady.message_gap_ms.max, moving.message_gap_ms.max] | max"
  - assert:
      - {name: The writes went on, that: writes.longest_gap_s < thresholds.outage_s and written >= writes.ok > 0}
      - {name: Each steady watcher got as many events as there were writes, that: steady.ok == params.watchers * written}
      - {name: Events came promptly, that: steady.lag_ms.p90 < thresholds.lag_ms}
      - {name: No watcher waited longer than an election, that: longest_gap_ms < 1000 * thresholds.outage_s}
      - name: The watcher of the leader lost its stream and went on elsewhere
        that: moving.errors > 0 and moving.ok > 2.8 * written
  - record:
      events: steady.ok
      lag_p50_ms: steady.lag_ms.p50
      gap_s: longest_gap_ms / 1000
