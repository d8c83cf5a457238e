name: bench-websockets
description: WebSocket echoes for each CPU-second of the generator, beside both of k6's WebSocket modules.
layer: real

params:
  seconds: {default: 3, help: The measured window of each tool.}
  generator_cpu: {default: 0, help: The core of every generator.}
  server_cpu: {default: 1, help: The core of the server.}

requires:
  commands:
    - {name: k6, hint: "conda-forge has it"}
    - taskset

thresholds:
  times_k6: {value: 2, basis: "the project's target, against the faster of k6's two modules"}

repetitions: 5

services:
  echo:
    ports: [http]
    command: ${{ run.python }} websocket_echo.py ${{ self.ports.http }}
    cpus: ${{ params.server_cpu }}
    ready:
      http: http://${{ self.addr.http }}/echoed

probes:
  echoed: {http: "http://${{ services.echo.addr.http }}/echoed", parse: json}

setup:
  - start: echo
  - {id: k6_version, run: k6 version}

routines:
  # k6's steady state, as the runner's own figure is: its start and its summary are left out.
  k6:
    - {id: idle, scrape: {probe: echoed}}
    - id: tool
      background: true
      run:
        command: [taskset, -c, "${{ params.generator_cpu }}", k6, run, --quiet, --no-usage-report, --address=,
                  --log-output=stdout, "-eMODULE=${{ args.module }}", "-eURL=ws://${{ services.echo.addr.http }}/",
                  "-eSECONDS=${{ params.seconds + 2.5 }}", websockets.js]
        env: {K6_NO_USAGE_REPORT: true}
    - wait: {probe: echoed, every: 100ms, until: value > idle.value + 64}
    - sleep: 1s
    - {id: cpu_before, scrape: {process: "${{ tool.pid }}"}}
    - {id: before, scrape: {probe: echoed}}
    - sleep: ${{ params.seconds }}s
    - {id: cpu_after, scrape: {process: "${{ tool.pid }}"}}
    - {id: after, scrape: {probe: echoed}}
    - join: tool
    - gate: {name: No socket of k6 failed, that: "tool.stdout is not search('level=error')"}
    - let:
        per_cpu_s: (after.value - before.value) / (cpu_after.value.cpu_s - cpu_before.value.cpu_s)

steps:
  - id: own
    load:
      websocket: {url: "ws://${{ services.echo.addr.http }}/", send: "${{ 'x' * 100 }}"}
      concurrency: 64
      warmup: 1s
      duration: ${{ params.seconds }}s
      cpus: ${{ params.generator_cpu }}
  - {id: ws, call: {routine: k6, with: {module: ws}}}
  - {id: websockets, call: {routine: k6, with: {module: websockets}}}
  - let:
      own_per_cpu_s: own.ok / own.generator.cpu_s
  - record:
      runner: own_per_cpu_s | round
      k6_ws: ws.per_cpu_s | round
      k6_websockets: websockets.per_cpu_s | round
      times_k6: own_per_cpu_s / ([ws.per_cpu_s, websockets.per_cpu_s] | max)

report:
  conditions:
    k6: k6_version.value
  tables:
    - title: Echoes for each CPU-second
      columns:
        runner: runner
        k6/ws: k6_ws
        k6/experimental/websockets: k6_websockets
        Times the faster: times_k6
  assert:
    - {name: Ahead of k6, that: row.times_k6 >= thresholds.times_k6}
