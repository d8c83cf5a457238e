name: bench-pacing
description: How late the open loop sends, and whether a generator's memory stays flat, also in overload.
layer: real
include: nginx.yaml

params:
  seconds: {default: 3, help: The shorter duration. The longer is ten times this.}

thresholds:
  lateness_ms: {value: 0.1, basis: a fifth of what an event loop's own timers give}
  memory_bytes: {value: 100000000, basis: ten generators fit in a gigabyte}
  growth: {value: 1.1, basis: what the allocator's own variation stays under}

setup:
  - call: start_nginx

routines:
  pair:
    - id: runs
      for_each:
        in: [1, 10]
        steps:
          - id: load
            load:
              http: http://${{ services.nginx.addr.http }}/
              rate: ${{ args.rate }}
              duration: ${{ params.seconds * item }}s
              drain: 1s
              cpus: ${{ params.generator_cpu }}
              allow_errors: ${{ args.rate > 100000 }}
              allow_saturated: ${{ args.rate > 100000 }}
    - let:
        short: runs.items[0].load.generator
        long: runs.items[1].load.generator
    - assert:
        name: "Memory is small and flat: ${{ args.name }}"
        that: long.max_rss_bytes < thresholds.memory_bytes and long.max_rss_bytes < thresholds.growth * short.max_rss_bytes
    - table:
        name: memory
        columns: {load: args.name, short_bytes: short.max_rss_bytes, ten_times_longer_bytes: long.max_rss_bytes}

steps:
  - id: paced
    call: {routine: pair, with: {name: "2,000/s", rate: 2000}}
  - call: {routine: pair, with: {name: closed loop, rate: 0}}
  - call: {routine: pair, with: {name: overload, rate: 2000000}}
  - assert: paced.long.lateness_ms.p50 < thresholds.lateness_ms
  - record:
      lateness_p50_ms: paced.long.lateness_ms.p50
      lateness_p99_ms: paced.long.lateness_ms.p99
