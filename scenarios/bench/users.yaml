name: bench-users
description: The memory of one generator with 5,000 users who think between their requests, over 6 s and over 60 s.
layer: real

include: nginx.yaml

params:
  users: 5000

matrix:
  seconds: [6, 60]

setup:
  - call: start_nginx

steps:
  - let: {site: "'http://' ~ services.nginx.addr.http"}
  - id: visits
    load:
      flow:
        open:
          - {id: login, http: "${{ site }}/login", parse: json}
        steps:
          - id: create
            http:
              url: ${{ site }}/orders
              json: {name: "${{ op.uuid }}"}
              headers: {Authorization: "Bearer ${{ login.value.token }}"}
            parse: json
          - sleep: {from: 500ms, to: 1500ms}
          - id: read
            http: ${{ site }}/orders/${{ create.value.id }}
            parse: json
            expect: value.id == create.value.id
          - sleep: {from: 500ms, to: 1500ms}
      concurrency: ${{ params.users }}
      duration: ${{ matrix.seconds }}s
      cpus: ${{ params.generator_cpu }}
  - record:
      generator_bytes: visits.generator.max_rss_bytes
      requests_per_s: visits.by_name.create.ops_per_s + visits.by_name.read.ops_per_s
      cpu_share: visits.generator.cpu_share

report:
  compare: {axis: seconds}
  assert:
    - {name: Under 300 MiB, that: row.generator_bytes < '300MiB' | bytes}
    - {name: Flat over ten times the duration, that: row.generator_bytes < 1.1 * baseline.generator_bytes}
