name: nats-leader-kill
description: What a writer sees when the leader of a JetStream stream with three replicas is killed, and what is lost.
layer: real
tags: [streams, faults]

params:
  rate: {default: 200, help: Appends per second.}
  before: {default: 2s, help: How long the load runs before the kill.}
  after: {default: 2s, help: How long it goes on once the stream has a new leader.}

requires:
  commands:
    - {name: nats-server, hint: "apt-get install nats-server, which puts it in /usr/sbin"}

thresholds:
  outage_s:
    value: 20
    basis: two elections, each after a timeout of at most 9 s, and 2 s to reconnect and resume

services:
  nats:
    replicas: 3
    ports: [client, route, monitor]
    command: >-
      nats-server --name ${{ self.name }} --addr 127.0.0.1 --port ${{ self.ports.client }}
      --http_port ${{ self.ports.monitor }} --jetstream --store_dir ${{ self.dir }}
      --cluster_name runner --cluster nats://${{ self.addr.route }}
      --routes ${{ services.nats | fill('nats://{addr.route}') | join(',') }}
    ready:
      http: http://${{ self.addr.monitor }}/healthz

routines:
  find_leader:
    - id: leader
      timeout: 90s
      wait:
        of: nats
        http: http://${{ self.addr.monitor }}/jsz?streams=true
        parse: json
        every: 200ms
        until: value.account_details[0].stream_detail[0].cluster.leader == self.name

steps:
  - start: nats
  - wait:
      of: nats
      http: http://${{ self.addr.monitor }}/jsz
      parse: json
      until: value.meta_cluster.replicas | count(it.current) == 2
  - id: writes
    background: true
    load:
      stream:
        addr: nats://${{ services.nats | fill('{addr.client}') | join(',') }}?replicas=3
        verb: append
        size: 256B
        window: 256
      rate: ${{ params.rate }}
      # An append that went to the dead leader is never answered, and a long timeout would hide the recovery.
      request_timeout: 1s
      allow_errors: true
  - sleep: ${{ params.before }}
  - id: old
    call: find_leader
  - kill: ${{ old.leader.instance }}
  - id: new
    call: find_leader
  - sleep: ${{ params.after }}
  - join: {id: writes, stop: true}
  - start: ${{ old.leader.instance }}
  - id: found
    audit: writes

  - gate: {name: the kill fell into a flowing load, that: "writes.faults[0].in_window and found.acked > 0"}
  - assert:
      - {name: appends resume, that: "writes.faults[0].recovered"}
      - {name: the outage is short, that: writes.longest_gap_s < thresholds.outage_s}
      - {name: no acknowledged record is lost, that: found.lost == 0}
      - {name: nothing is duplicated, that: found.duplicated == 0}
      - {name: nothing is reordered, that: found.reordered == 0}
      - {name: nothing is corrupt, that: found.corrupt == 0}
  - record:
      outage_s: writes.longest_gap_s
      errors: writes.errors
      acked: found.acked
      lost: found.lost
      unacked_present: found.unacked_present

report:
  notes:
    - The election timeout is random, so the outage differs by seconds between runs. Use --reps for its range.
