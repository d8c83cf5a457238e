name: bench-generators
description: Successful requests for each CPU-second of the generator, beside wrk, h2load and k6, against one nginx.
layer: real

params:
  seconds: {default: 4, help: The measured window of each cell.}

requires:
  commands:
    - {name: wrk, hint: "apt-get install wrk"}
    - {name: h2load, hint: "apt-get install nghttp2-client"}
    - {name: k6, hint: "conda-forge has it"}
    - openssl
    - taskset

include: nginx.yaml

matrix:
  work:
    - {name: http, kind: constant, size: 0, rival: wrk, times_k6: 5, of_rival: 0.6}
    - {name: http-templated, kind: templated, size: 0, rival: "", times_k6: 4}
    - {name: http2, kind: http2, size: 0, rival: h2load, times_k6: 4, of_rival: 0.6}
    - {name: journey, kind: journey, size: 0, rival: "", times_k6: 5}
    - {name: grpc-100B, kind: grpc, size: 100, rival: h2load, times_k6: 4, of_rival: 0.5}
    - {name: grpc-256KiB, kind: grpc, size: 262144, rival: h2load, times_k6: 10, of_rival: 0.8}
repetitions: 5

setup:
  - file: {path: "${{ services.nginx.dir }}/tls.conf", from: tls.conf}
  - run: [openssl, req, -x509, -newkey, "rsa:2048", -nodes, -subj, /CN=bench,
          -keyout, "${{ services.nginx.dir }}/key.pem", -out, "${{ services.nginx.dir }}/cert.pem"]
  - call: start_nginx
  - {id: k6_version, run: k6 version}
  - {id: wrk_version, run: {command: wrk --version, ok: any}}
  - {id: h2load_version, run: h2load --version}
  - {id: nginx_version, run: nginx -v}

probes:
  served:
    http: http://${{ services.nginx.addr.http }}/status
    parse: {regex: '^ \d+ \d+ (?P<requests>\d+)'}
    select: value[0].requests

routines:
  # Another tool's steady state, as the runner's own figure is: its start and its summary are left out.
  measure:
    - {id: idle, scrape: {probe: served}}
    - id: tool
      background: true
      run:
        command: taskset -c ${{ params.generator_cpu }} ${{ args.command }}
        env: {K6_NO_USAGE_REPORT: true}
    - wait: {probe: served, every: 250ms, until: value > idle.value + 60}
    - sleep: 1s
    - {id: cpu_before, scrape: {process: "${{ tool.pid }}"}}
    - {id: before, scrape: {probe: served}}
    - sleep: ${{ params.seconds }}s
    - {id: cpu_after, scrape: {process: "${{ tool.pid }}"}}
    - {id: after, scrape: {probe: served}}
    - join: tool
    - gate: {name: No request of the other tool failed, that: "tool.stdout is not search(args.failure)"}
    - let:
        per_cpu_s: (after.value - before.value) / (cpu_after.value.cpu_s - cpu_before.value.cpu_s)

steps:
  - let:
      work: matrix.work
      target: services.nginx.addr['grpc' if work.kind == 'grpc' else 'tls' if work.kind == 'http2' else 'http']
      seconds: params.seconds + 4
  - id: constant
    if: work.kind == 'constant'
    load:
      http: http://${{ target }}/
      <<: &window {warmup: 1s, duration: "${{ params.seconds }}s", cpus: "${{ params.generator_cpu }}"}
  - id: templated
    if: work.kind == 'templated'
    load:
      http: {url: "http://${{ target }}/items/${{ op.seq }}", json: {id: "${{ op.seq }}", name: "item-${{ op.seq }}"}}
      <<: *window
  - id: http2
    if: work.kind == 'http2'
    load:
      http: {url: "https://${{ target }}/", version: 2, tls: {verify: false}}
      <<: *window
  - id: journey
    if: work.kind == 'journey'
    load:
      flow:
        steps:
          - id: create
            http: {url: "http://${{ target }}/orders", json: {name: "item-${{ op.seq }}", count: 2}}
            parse: json
          - id: read
            http: http://${{ target }}/orders/${{ create.value.id }}
            parse: json
            expect: value.id == create.value.id
      <<: *window
  - id: unary
    if: work.kind == 'grpc'
    load:
      grpc: {target: "${{ target }}", proto: bench.proto, call: bench.Sink/Put, message: {data: "${{ payload(work.size) }}"}}
      <<: *window
  - let:
      own: "{'constant': constant, 'templated': templated, 'http2': http2, 'journey': journey, 'grpc': unary}[work.kind]"
      own_per_cpu_s: (own.by_status | values | sum) / own.generator.cpu_s

  - id: k6
    call:
      routine: measure
      with:
        failure: "level=error"
        command: [k6, run, --quiet, --no-usage-report, --address=, --log-output=stdout,
                  "-eWORK=${{ work.kind }}", "-eTARGET=${{ target }}", "-eSIZE=${{ work.size }}",
                  "-eSECONDS=${{ seconds }}", k6.js]
  - id: wrk
    if: work.rival == 'wrk'
    call:
      routine: measure
      with:
        failure: Non-2xx|Socket errors
        command: [wrk, -t1, -c64, "-d${{ seconds }}s", --latency, "http://${{ target }}/"]
  - if: work.kind == 'grpc'
    run: ${{ run.python }} frame.py ${{ work.size }} ${{ cell.dir }}/request
  - id: h2load_grpc
    if: work.kind == 'grpc'
    call:
      routine: measure
      with:
        failure: &h2load_failure '[1-9]\d* (failed|errored|timeout|4xx|5xx)'
        command: [h2load, -c1, -m64, "-D${{ seconds }}", "-d${{ cell.dir }}/request", "-Hte: trailers",
                  "-Hcontent-type: application/grpc", "http://${{ target }}/bench.Sink/Put"]
  - id: h2load
    if: work.kind == 'http2'
    call:
      routine: measure
      with:
        failure: *h2load_failure
        command: [h2load, -c1, -m64, "-D${{ seconds }}", --npn-list=h2, "https://${{ target }}/"]

  - record:
      runner: own_per_cpu_s | round
      k6: k6.per_cpu_s | round
      times_k6: own_per_cpu_s / k6.per_cpu_s
      generator_bytes: own.generator.max_rss_bytes
  - if: work.rival != ''
    let:
      rival_per_cpu_s: (wrk if work.rival == 'wrk' else h2load_grpc if work.kind == 'grpc' else h2load).per_cpu_s
  - if: work.rival != ''
    record:
      rival: rival_per_cpu_s | round
      of_rival: own_per_cpu_s / rival_per_cpu_s

report:
  conditions:
    k6: k6_version.value
    wrk: wrk_version.value.split('[')[0] | trim
    h2load: h2load_version.value
    nginx: nginx_version.stderr | trim
  tables:
    - title: Requests for each CPU-second
      columns:
        runner: runner
        k6: k6
        wrk or h2load: rival
        Times k6: times_k6
        Share of wrk or h2load: of_rival
        Generator's memory: generator_bytes
  assert:
    - {name: Ahead of k6, that: row.times_k6 >= matrix.work.times_k6}
    - {name: Close to C, that: matrix.work.rival == '' or row.of_rival >= matrix.work.of_rival}
