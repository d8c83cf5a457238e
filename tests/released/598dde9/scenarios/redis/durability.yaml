name: redis-durability
description: Which acknowledged stream entries survive a kill of Redis, for each persistence setting.
layer: real
tags: [streams, faults]

params:
  rate: {default: 500, help: Appends per second for each of the two streams.}
  before: {default: 2500ms, help: How long the load runs before the kill.}
  after: {default: 1s, help: How long it goes on once Redis is back.}

requires:
  commands:
    - {name: redis-server, hint: "apt-get install redis-server"}

matrix:
  persistence:
    - {name: none, save: "", appendonly: no, appendfsync: no}
    - {name: snapshots, save: 1 1, appendonly: no, appendfsync: no}
    - {name: everysec, save: "", appendonly: yes, appendfsync: everysec}
    - {name: always, save: "", appendonly: yes, appendfsync: always}

services:
  redis:
    ports: [client]
    command: >-
      redis-server --bind 127.0.0.1 --port ${{ self.ports.client }} --dir ${{ self.dir }}
      --save ${{ matrix.persistence.save }}
      --appendonly ${{ matrix.persistence.appendonly }} --appendfsync ${{ matrix.persistence.appendfsync }}
    ready:
      log: ${{ self.name }}
      until: "'Ready to accept connections' in value"

steps:
  - start: redis
  - id: writes
    background: true
    load:
      stream:
        addr: redis://${{ services.redis.addr.client }}
        verb: append
        streams: 2
        size: 256B
        rate_per_stream: ${{ params.rate }}
        spread: true
      allow_errors: true
  - sleep: ${{ params.before }}
  - kill: redis
  - start: redis
  - sleep: ${{ params.after }}
  - join: {id: writes, stop: true}
  - id: found
    audit: writes

  - gate:
      - name: appends were acknowledged before the kill and after it
        that: writes.faults[0].in_window and writes.faults[0].recovered and found.acked > 0
  - assert:
      - {name: nothing is duplicated, that: found.duplicated == 0}
      - {name: nothing is reordered, that: found.reordered == 0}
      - {name: nothing is corrupt, that: found.corrupt == 0}
  - if: matrix.persistence.name == 'always'
    assert: {name: appendfsync always loses nothing, that: found.lost == 0}
  - if: matrix.persistence.name == 'none'
    assert: {name: the audit notices that no persistence loses entries, that: found.lost > 0}
  - record:
      acked: found.acked
      lost: found.lost
      unacked_present: found.unacked_present
      outage_s: writes.faults[0].outage_s
      errors: writes.errors
      ok_p99_ms: writes.ok_latency_ms.p99

report:
  tables:
    - title: After a kill under load
      columns:
        Acknowledged: acked
        Lost: lost
        Present without an ack: unacked_present
        Outage: outage_s
        Failed appends: errors
        p99 of the rest: ok_p99_ms
  notes:
    - >-
      Only the process is killed, so the kernel still writes what Redis had handed to it. That is why everysec usually
      loses nothing here. A power cut would cost it about a second of appends.
