name: redis-sentinel
description: A primary that is cut off goes on acknowledging writes, which are lost once Sentinel has replaced it.
layer: real
tags: [faults]

requires:
  commands:
    - {name: [redis-server, redis-cli], hint: "apt-get install redis-server"}
  python:
    - {name: redis, hint: "install the runner's extra `redis`"}

matrix:
  ack:
    - {name: primary, replicas: 0}
    - {name: replica, replicas: 1}

services:
  redis:
    replicas: 2
    network: own
    ports: {client: 6379}
    command: >-
      redis-server --bind ${{ self.host }} --protected-mode no --dir ${{ self.dir }} --repl-diskless-sync-delay 0
      ${{ ['--replicaof', services.redis[0].host, 6379] if self.index > 1 else [] }}
    ready:
      command: redis-cli -h ${{ self.host }} info replication
      until: "'state=online' in value or 'master_link_status:up' in value"
  sentinel:
    replicas: 3
    network: own
    ports: {client: 26379}
    shell: |
      cd ${{ self.dir }}
      cat > sentinel.conf <<END
      sentinel monitor main ${{ services.redis[0].host }} 6379 2
      sentinel down-after-milliseconds main 1500
      sentinel failover-timeout main 5000
      END
      exec redis-server sentinel.conf --sentinel --bind ${{ self.host }}
    ready:
      command: redis-cli -h ${{ self.host }} -p 26379 info sentinel
      until: "'slaves=1,sentinels=3' in value"

routines:
  # Wait until `args.node` has 100 more values than it has now.
  progress:
    - {id: now, run: {command: "redis-cli -h ${{ args.node.host }} scard added", parse: json}}
    - wait: {command: "redis-cli -h ${{ args.node.host }} scard added", parse: json, until: value >= now.value + 100}

steps:
  - start: redis
  - start: sentinel
  # Sentinel would take ten seconds to demote the old primary. Before Redis 7 this changes nothing, and it does.
  - for_each:
      in: ${{ services.sentinel }}
      steps:
        - run: redis-cli -h ${{ item.host }} -p 26379 sentinel debug publish-period 250 info-period 500
  - let: {old: "services.redis[0]", new: "services.redis[1]"}
  - id: writes
    background: true
    load:
      python:
        call: sentinel_client.py:Add
        args: {sentinel: "${{ services.sentinel[0].addr.client }}", replicas: "${{ matrix.ack.replicas }}"}
      history: {add: op.seq}
      rate: 200
      concurrency: 64
      allow_errors: true
  - call: {routine: progress, with: {node: "${{ new }}"}}
  - partition: ${{ old }}
  - wait:
      command: redis-cli -h ${{ services.sentinel[0].host }} -p 26379 sentinel get-master-addr-by-name main
      until: new.host in value.split()
  - {id: healed, heal: "${{ old }}"}
  - wait: {command: "redis-cli -h ${{ old.host }} info replication", until: "'master_link_status:up' in value"}
  - call: {routine: progress, with: {node: "${{ new }}"}}
  - join: {id: writes, stop: true}
  - {id: stored, run: "redis-cli -h ${{ new.host }} smembers added"}
  - id: found
    audit: {of: writes, model: set, present: "${{ stored.value.split() | pluck(it | int) }}"}

  - gate: {name: The primary was cut off, that: healed.dropped > 0}
  - if: matrix.ack.name == 'replica'
    assert: {name: No write that waited for the replica is lost, that: found.valid}
  - if: matrix.ack.name == 'primary'
    assert: {name: The audit catches the writes that the old primary acknowledged, that: found.lost > 0}
  - record:
      acked: found.acked
      lost: found.lost
      errors: writes.errors

report:
  notes:
    - >-
      Redis replicates asynchronously. In the row `replica` the client follows each write with WAIT, so the cut-off
      primary's writes fail. That is safe here because the only replica is the one that is promoted.
