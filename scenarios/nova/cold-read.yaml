name: nova-cold-read
description: The same reads from a star's memory and, after a kill and a restart, from its bucket.
layer: synthetic
tags: [streams, faults]

params:
  records: 4000 # How many records of 4 KiB to write.
  duration: 3s # Each read load's measured window.
  warmup: 500ms # Each read load's warmup.

requires:
  python:
    - {name: moto.server, hint: "In runner's checkout: pip install '.[demo]'"}

probes:
  star: {http: "http://${{ services.star.addr.metrics }}/metrics"}

services:
  bucket:
    ports: [s3]
    command: ${{ run.python }} -m moto.server -H 127.0.0.1 -p ${{ self.ports.s3 }}
    ready: {tcp: "${{ self.addr.s3 }}"}
  star:
    ports: [grpc, metrics]
    command: >-
      ${{ run.python }} standin/star.py --listen ${{ self.addr.grpc }} --metrics ${{ self.addr.metrics }}
      --s3 http://${{ services.bucket.addr.s3 }}
    env: {AWS_ACCESS_KEY_ID: demo, AWS_SECRET_ACCESS_KEY: demo, AWS_EC2_METADATA_DISABLED: true}
    ready: {probe: star}

routines:
  read:
    - id: reads
      meter: {probe: star}
      load:
        stream:
          addr: ${{ services.star.addr.grpc }}
          verb: read
          ids: ${{ args.ids }}
          pattern: ${{ args.pattern }}
          limit: ${{ 100 if args.pattern == 'seq' else 10 }}
        warmup: ${{ params.warmup }}
        duration: ${{ params.duration }}
    - let:
        gets: reads.meter | metric('star_bucket_requests_total', operation='get')
    - table:
        name: reads
        columns:
          source: args.source
          pattern: args.pattern
          reads_per_s: reads.ops_per_s
          throughput_mibps: reads.throughput_mibps
          p50_ms: reads.latency_ms.p50
          p99_ms: reads.latency_ms.p99
          gets_per_read: gets / (reads.meter | metric('star_reads_total'))

steps:
  - start: bucket
  - start: star
  - id: populate
    load:
      stream: {addr: "${{ services.star.addr.grpc }}", verb: append, size: 4KiB}
      count: ${{ params.records }}
  - id: hot_seq
    call: {routine: read, with: &hot {ids: "${{ populate.streams }}", source: memory, pattern: seq}}
  - id: hot_random
    call: {routine: read, with: {<<: *hot, pattern: random}}
  - kill: star
  - start: star
  - id: cold_seq
    call: {routine: read, with: &cold {<<: *hot, source: bucket}}
  - id: cold_random
    call: {routine: read, with: {<<: *cold, pattern: random}}
  - {id: found, audit: populate}

  - gate:
      - {name: hot reads came from memory, that: hot_seq.gets + hot_random.gets == 0}
      - {name: cold reads came from the bucket, that: cold_seq.gets > 0 and cold_random.gets > 0}
  - assert:
      - {name: the restart lost nothing, that: found.acked == params.records and found.lost == 0}
      - {name: every record is there once and in order, that: found.duplicated + found.reordered + found.corrupt == 0}
  - record:
      hot_p50_ms: hot_random.reads.latency_ms.p50
      cold_p50_ms: cold_random.reads.latency_ms.p50
      hot_mibps: hot_seq.reads.throughput_mibps
      cold_mibps: cold_seq.reads.throughput_mibps

report:
  tables:
    - title: Hot and cold reads
      from: reads
      columns: {From: source, Pattern: pattern, Reads: reads_per_s, Throughput: throughput_mibps,
        p50: p50_ms, p99: p99_ms, Bucket GETs per read: gets_per_read}
  notes: A stand-in star and moto on loopback show the method, not the speed of Nova or S3.
