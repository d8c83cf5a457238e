name: bench-proxy
description: What an idle proxy adds to a round trip, and what it carries under a delay.
layer: real
include: nginx.yaml

thresholds:
  added_ms: {value: 0.5, basis: under the delay of any link that is worth shaping}

services:
  link:
    proxy: ${{ services.nginx.addr.http }}

repetitions: 5
setup:
  - call: start_nginx
  - shell: head -c 268435456 /dev/zero > ${{ services.nginx.dir }}/large

steps:
  - start: link
  - id: direct
    load: {http: "http://${{ services.nginx.addr.http }}/", rate: 500, duration: 2s}
  - id: linked
    load: {http: "http://${{ services.link.addr.proxy }}/", rate: 500, duration: 2s}
  - id: plain
    load: &download {http: "http://${{ services.link.addr.proxy }}/large", concurrency: 1, count: 4}
  - shape: {target: link, delay: 50ms}
  - id: delayed
    load: *download
  - record:
      added_ms: linked.latency_ms.p50 - direct.latency_ms.p50
      plain_mibps: plain.throughput_mibps
      delayed_mibps: 256 / (delayed.latency_ms.mean / 1000 - 0.1)

report:
  assert: row.added_ms < thresholds.added_ms
  notes: [The delayed throughput leaves out the one round trip of 100 ms before the first byte.]
