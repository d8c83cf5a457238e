name: postgres-failover
description: Which acknowledged commits a promoted PostgreSQL standby has, with and without synchronous replication.
layer: real
tags: [faults]

params:
  bin: {default: /usr/lib/postgresql/15/bin, help: The folder of PostgreSQL's programs.}
  user: {default: nobody, help: "Whom the servers run as if the runner is root, which PostgreSQL refuses to be."}
  rate: {default: 100, help: Inserts per second.}

requires:
  commands:
    - {name: "${{ params.bin }}/postgres", hint: "apt-get install postgresql-15, or set the param `bin`"}
  python:
    - {name: asyncpg, hint: "it comes with the `postgres` extra"}

matrix:
  replication: [asynchronous, synchronous]

services:
  db:
    replicas: 2
    ports: [sql]
    user: ${{ params.user if uid.value == '0' else '' }}
    cwd: /
    command: >-
      ${{ params.bin }}/postgres -D ${{ self.dir }}/data -h 127.0.0.1 -p ${{ self.ports.sql }} -k ''
      -c synchronous_standby_names=${{ '*' if matrix.replication == 'synchronous' and self.index == 1 else '' }}
    ready: {sql: {url: "postgresql://runner@${{ self.addr.sql }}/postgres", query: select 1}}
    stop: {signal: INT}
  link:
    proxy: ${{ services.db[0].addr.sql }}

probes:
  primary:
    sql:
      url: ${{ urls }}
      primary: true
      query: >-
        select count(*) as rows, exists(select from pg_stat_activity where wait_event = 'SyncRep') as blocked from items
    select: value[0]

setup:
  - {id: uid, run: id -u}

steps:
  - let:
      urls: services.db | fill('postgresql://runner@{addr.sql}/postgres')
  - at: db-1
    run:
      command: ${{ params.bin }}/initdb -D ${{ services.db[0].dir }}/data -U runner -A trust --no-locale --no-sync
      cwd: /
  - start: [db-1, link]
  - at: db-2
    run:
      command: >-
        ${{ params.bin }}/pg_basebackup -D ${{ services.db[1].dir }}/data --write-recovery-conf --checkpoint fast
        --no-sync -d postgresql://runner@${{ services.link.addr.proxy }}
      cwd: /
  - start: db-2
  - scrape: {sql: {url: "${{ urls[0] }}", query: create table items (id uuid)}, request_timeout: 60s}

  - id: writes
    background: true
    load:
      sql: {url: "${{ urls }}", primary: true, query: insert into items values ($1), args: ["${{ op.uuid }}"]}
      history: {add: op.uuid}
      rate: ${{ params.rate }}
      concurrency: 8
      allow_errors: true
  - wait: {sql: {url: "${{ urls[1] }}", query: select count(*) from items}, until: "value[0].count >= 50"}

  # The standby is cut off. The primary either goes on acknowledging commits, or makes them wait.
  - shape: {target: link, cut: silent}
  - {id: cut, scrape: {probe: primary}}
  - wait: {probe: primary, until: value.rows >= cut.value.rows + 50 or value.blocked}
  - kill: {target: db-1, signal: QUIT} # as abrupt as KILL, which would leave shared memory behind
  - scrape: {sql: {url: "${{ urls[1] }}", query: select pg_promote()}, request_timeout: 60s}
  - {id: promoted, scrape: {probe: primary}}
  - wait: {probe: primary, until: value.rows >= promoted.value.rows + 50}
  - join: {id: writes, stop: true}

  - {id: kept, scrape: {sql: {url: "${{ urls[1] }}", query: select id from items}}}
  - {id: found, audit: {of: writes, model: set, present: "${{ kept.value | pluck(it.id) }}"}}
  - gate:
      - name: the old primary acknowledged commits, and then the new one
        that: writes.by_target | length == 2 and writes.by_target.values() | all(it.ok > 0)
  - assert:
      - {name: no row is duplicated or unexpected, that: found.duplicated == 0 and found.unexpected == 0}
  - if: matrix.replication == 'synchronous'
    assert: {name: synchronous replication loses no acknowledged commit, that: found.valid}
  - if: matrix.replication == 'asynchronous'
    assert: {name: the audit notices that asynchronous replication loses some, that: found.lost > 0}
  - record:
      acked: found.acked
      lost: found.lost
      errors: writes.errors
      outage_s: writes.longest_gap_s

report:
  tables:
    - title: After the standby was promoted
      columns: {Acknowledged: acked, Lost: lost, Failed inserts: errors, Outage: outage_s}
  notes:
    - >-
      The link is cut for about 50 commits, so that is how many are lost here. In production it is as many as the
      standby lags by. The outage is mostly the time that this scenario takes to decide on a promotion.
