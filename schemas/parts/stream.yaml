# The `stream` driver and the `audit` verb.
step:
  one_of: [audit]
  properties:
    audit:
      doc: >
        The id of a finished `stream` append load, whose streams are read back. The result counts records, those of
        the warmup too: `acked`; `lost` (acknowledged and absent); `duplicated` (present more than once); `reordered`
        (acknowledged, and behind one that was issued later); `unacked_present`; `corrupt` (not as written); `records`
        (all that was read); and the same in `by_stream`, with `missing` for a stream that is gone.
      is: identifier
      literal: true

load:
  one_of: [stream]
  properties:
    stream:
      doc: >
        Append to, read or subscribe to the streams of a stream store. The result also has `streams`, their ids, and
        when subscribing `lag_ms`.
      is: load_stream
      literal: true
    rate_per_stream: {doc: "For a `stream` load, in place of `rate`; it may also stand under `stream`.", is: stream_rate}
    spread: {doc: "For a `stream` load, with `rate_per_stream`; it may also stand under `stream`.", type: boolean}

stream_rate: {doc: Operations per second for each stream., type: number, minimum: 0, maximum: 100000000}

load_stream:
  doc: One verb on a stream store. In flight are at most `window` operations for each stream.
  required: [addr, verb]
  properties:
    addr:
      doc: >
        The store, as a list of seeds or with commas: `host:port` or `grpc://` for stream.proto, `redis://`, `nats://`,
        or `path.py:Class` for your own backend. Options follow a `?`.
      forms: {string: {}, array: {minItems: 1, items: {type: string}}}
    verb: {doc: What to measure., enum: [append, read, subscribe]}
    tls: {doc: Connect with TLS., is: tls}
    streams: {doc: "`append`: how many fresh streams to create.", type: integer, minimum: 1, maximum: 10000, default: 1}
    window:
      doc: "For each stream, the appends in flight (default 32) or the readers (default 1)."
      type: integer
      minimum: 1
      maximum: 100000
    size: {doc: "`append`: the size of one record. An audit needs at least 12 bytes.", is: size, default: 4KiB}
    batch: {doc: "`append`: the records in one operation.", type: integer, minimum: 1, maximum: 100000, default: 1}
    class:
      doc: "`append`: the streams' storage class, such as `express`. Redis and NATS have none."
      type: string
      minLength: 1
      default: standard
    keep: {doc: "`append`: leave the streams. Otherwise they are deleted at the cell's end.", type: boolean}
    discard:
      doc: "`append`: delete the streams as soon as the load ends, so that they do not burden later loads."
      type: boolean
    ids: {doc: "`read` and `subscribe`: the streams, such as the `streams` of an append load.", is: texts}
    pattern:
      doc: "`read`: from the start to the end and over again, or each time from a random position."
      enum: [seq, random]
      default: seq
    limit: {doc: "`read`: the most records in one operation.", type: integer, minimum: 1, maximum: 100000, default: 100}
    from: {doc: "`subscribe`: take the backlog first, or only new records.", enum: [start, tail], default: start}
    rate_per_stream:
      doc: "In place of `rate`: operations per second for each stream, all at the same instants. 0 is the closed loop."
      is: stream_rate
    spread: {doc: Give each stream's schedule a random phase within its interval., type: boolean}
