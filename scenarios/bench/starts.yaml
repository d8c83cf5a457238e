name: bench-starts
description: How long a load takes from its step's start to its first request, once the run has had a load.
layer: real
include: nginx.yaml

requires:
  commands:
    - {name: redis-server, hint: "apt-get install redis-server"}

thresholds:
  start_ms: {value: 100, basis: "loads in a row should leave no gap that a server could recover in"}

services:
  redis:
    ports: [client]
    command: redis-server --port ${{ self.ports.client }} --bind 127.0.0.1 --save "" --dir ${{ self.dir }}
    ready: {tcp: "${{ self.addr.client }}"}

matrix:
  driver: [http, http-2-processes, grpc-fast, grpc-grpcio, python, stream, s3]
repetitions: 5

setup:
  - call: start_nginx
  - start: redis
  - load: {http: "http://${{ services.nginx.addr.http }}/", count: 1}

routines:
  # With no warmup, the first request is sent as the window opens.
  one_load:
    - id: http
      if: matrix.driver.startswith('http')
      load:
        http: http://${{ services.nginx.addr.http }}/
        processes: ${{ 1 if matrix.driver == 'http' else 2 }}
        <<: &brief {count: 64, concurrency: 8}
    - id: grpc
      if: matrix.driver.startswith('grpc')
      load:
        grpc:
          target: ${{ services.nginx.addr.grpc }}
          proto: bench.proto
          call: bench.Sink/Put
          engine: ${{ matrix.driver.split('-')[1] }}
        <<: *brief
    - id: python
      if: matrix.driver == 'python'
      load: {python: "nothing.py:op", <<: *brief}
    - id: stream
      if: matrix.driver == 'stream'
      load: {stream: {addr: "redis://${{ services.redis.addr.client }}", verb: append, discard: true}, count: 64}
    - id: s3
      if: matrix.driver == 's3'
      load:
        s3:
          endpoint: http://${{ services.nginx.addr.http }}
          bucket: bench
          access_key: unchecked
          secret_key: unchecked
          verb: get
          key: any
        <<: *brief
    - let:
        step: "{'http': http, 'grpc': grpc, 'python': python, 'stream': stream, 's3': s3}[matrix.driver.split('-')[0]]"
        start_ms: (step.window.start_s - step.started_s) * 1000
        end_ms: (step.ended_s - step.window.end_s) * 1000

steps:
  - id: loads
    for_each:
      in: ${{ range(5) }}
      steps:
        - {id: load, call: one_load}
  - record:
      start_ms: loads.items | map(attribute='load.start_ms') | median
      slowest_start_ms: loads.items | map(attribute='load.start_ms') | max
      end_ms: loads.items | map(attribute='load.end_ms') | median

report:
  assert:
    - row.start_ms < thresholds.start_ms
