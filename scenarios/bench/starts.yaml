name: bench-starts
description: The gap that a server sees between one load's last request and the next load's first.
layer: real
include: nginx.yaml

params:
  loads: {default: 8, help: The loads in a row in each cell.}
  requests: {default: 16, help: The requests of each load.}
  gap_ms: {default: 100, help: The limit on the median gap.}

requires:
  commands:
    - {name: redis-server, hint: "apt-get install redis-server"}
    - {name: redis-cli, hint: "apt-get install redis-tools"}

thresholds:
  gap_ms: {value: "${{ params.gap_ms }}", basis: "loads in a row should leave no gap that a server could recover in"}

services:
  redis:
    ports: [client]
    command: redis-server --port ${{ self.ports.client }} --bind 127.0.0.1 --save "" --dir ${{ self.dir }}
    ready: {tcp: "${{ self.addr.client }}"}
  # It prints each command with the time at which Redis ran it.
  monitor:
    command: redis-cli -p ${{ services.redis.ports.client }} monitor
    ready: {log: monitor, until: "'OK' in value"}

matrix:
  driver: [http, http-2-processes, grpc-fast, grpc-grpcio, python, stream, s3]
repetitions: 5

routines:
  one_load:
    - if: matrix.driver.startswith('http')
      load:
        http: http://${{ services.nginx.addr.http }}/load
        processes: ${{ 1 if matrix.driver == 'http' else 2 }}
        <<: &brief {count: "${{ params.requests }}", concurrency: 8}
    - if: matrix.driver.startswith('grpc')
      load:
        grpc:
          target: ${{ services.nginx.addr.grpc }}
          proto: bench.proto
          call: bench.Sink/Put
          engine: ${{ matrix.driver.split('-')[1] }}
        <<: *brief
    - if: matrix.driver == 'python'
      load:
        python: {call: "get.py:get", args: {port: "${{ services.nginx.ports.http }}"}}
        <<: *brief
    - if: matrix.driver == 'stream'
      load:
        stream: {addr: "redis://${{ services.redis.addr.client }}", verb: append, batch: 1, discard: true}
        count: ${{ params.requests }}
    - if: matrix.driver == 's3'
      load:
        s3:
          endpoint: http://${{ services.nginx.addr.http }}
          bucket: load
          access_key: unchecked
          secret_key: unchecked
          verb: get
          key: any
        <<: *brief

steps:
  # The patterns match a load's operations, and not what a driver asks before them.
  - if: matrix.driver == 'stream'
    let:
      log: services.monitor.log
      operation: "'\"XADD\"'"
  - if: matrix.driver != 'stream'
    let:
      log: services.nginx.dir ~ '/access.log'
      operation: "'(GET /load|POST /bench)'"
  - file: {path: "${{ services.nginx.dir }}/log.conf", text: access_log access.log times;}
  - call: start_nginx
  - start: redis
  - start: monitor

  - id: loads
    for_each:
      in: ${{ range(params.loads) }}
      steps:
        - {id: one, call: one_load}

  - id: seen
    wait:
      file: ${{ log }}
      parse: {regex: '(?m)^(?P<at_s>[\d.]+) .*${{ operation }}'}
      until: value | length >= params.loads * params.requests
      within: 5s
  - gate:
      name: The server saw each request once
      that: seen.met and seen.value | length == params.loads * params.requests
  - let:
      first_of_each_later_load: range(params.requests, seen.value | length, params.requests)
      gaps_ms: first_of_each_later_load | pluck((seen.value[it].at_s - seen.value[it - 1].at_s) * 1000)
  - record:
      gap_ms: gaps_ms | median
      longest_gap_ms: gaps_ms | max

report:
  assert:
    - row.gap_ms < thresholds.gap_ms
