# The keys of a `load` that every driver shares.
load:
  doc: One driver, and how hard and how long to drive it.
  properties:
    rate:
      doc: >
        Operations per second on a fixed schedule (the open loop), with latency counted from the scheduled time.
        Absent or 0 is the closed loop. `{from, to}` ramps over the window.
      forms:
        number: {minimum: 0, maximum: 100000000}
        object:
          required: [from, to]
          properties:
            from: {doc: "The rate in the warmup and at the window's start.", type: number, minimum: 0, maximum: 100000000}
            to: {doc: The rate at the window's end., type: number, minimum: 0, maximum: 100000000}
    search:
      doc: >
        In place of `rate`: find `max_rate`, the highest rate at which `while` holds. Each trial is a load with this
        `warmup` and `duration` (default 5s).
      literal: true
      required: [from, to, while]
      properties:
        from: {doc: The lowest rate to try., type: number, exclusiveMinimum: 0, maximum: 100000000}
        to: {doc: The highest rate to try., type: number, exclusiveMinimum: 0, maximum: 100000000}
        while:
          doc: "A condition on a trial's result, such as `latency_ms.p99 < 20 and errors == 0`."
          is: bare
          literal: true
        precision:
          doc: "Stop when the rates that held and failed are this close, as a share of the one that held."
          type: number
          minimum: 0.001
          maximum: 1
          default: 0.05
        settle: {doc: The pause between trials., is: duration, default: 1s}
    stages:
      doc: >
        In place of `rate` and `duration`: the parts of one window, with no gap between them. All have `rate`, or all
        have `concurrency`.
      type: array
      minItems: 1
      maxItems: 1000
      items: {is: stage}
    arrivals:
      doc: How an open loop spaces its operations. `poisson` is at random, from `seed`.
      enum: [even, poisson]
      default: even
    parse: {doc: "How the body of a reply becomes `value`, for `expect`.", is: parse, default: text}
    expect: {doc: What must hold of each reply., is: expect, literal: true}
    until: {doc: "Of a reply in parts: the message that ends the operation as a success.", is: until, literal: true}
    watch:
      doc: >
        Each worker holds one reply in parts through the window, and connects again when it ends. Each message is one
        operation, and `request_timeout` is the longest wait for one.
      type: boolean
      literal: true
    sent_at:
      doc: "With `watch`: an expression that gives when a message was sent, in Unix seconds, for `lag_ms`."
      type: string
      literal: true
    history: {doc: "What each operation means, for `audit`.", is: history, literal: true}
    concurrency:
      doc: "The most operations in flight. In the open loop the rest wait, and their wait counts."
      type: integer
      minimum: 1
      maximum: 100000
      default: 64
    warmup:
      doc: Load flows for this long before the window opens. Its operations count only if they fail after that.
      is: duration
      default: 0s
    duration:
      doc: The measured window. A background load with neither this nor `count` runs until it is stopped.
      is: positive_duration
    count: {doc: "In place of `duration`: the number of operations to measure.", type: integer, minimum: 1}
    request_timeout: {doc: "The limit on one operation, from its actual send.", is: positive_duration, default: 10s}
    drain:
      doc: >
        The limit on finishing after the window. What is left then becomes `unsent` or `abandoned` errors. The default
        is `request_timeout` plus 5s.
      is: duration
    allow_errors:
      doc: >
        Failed operations are counted either way. They fail the cell unless this is true, or a share such as `1%` that
        `errors / ops` is not beyond.
      forms: {boolean: {}, string: {is: share}}
      errorMessage: must be true, false or a share such as 1%
    abort:
      doc: Stop the load early and fail the cell, whose row is then not compared.
      literal: true
      required: [if]
      properties:
        if:
          doc: >
            A condition such as `errors > 0.2 * ops`, evaluated once a second. It reads `ops`, `ok`, `errors`,
            `error_kinds`, `ops_per_s`, `latency_ms`, `by_status` and `by_name`. No data does not abort.
          is: bare
          literal: true
        over:
          doc: It reads the operations that ended in this last stretch. Whole seconds, up to 10m.
          is: positive_duration
          default: 10s
    allow_saturated:
      doc: Keep the numbers of an open loop or a watch whose generator used over 90% of a core. Otherwise the cell is INVALID.
      type: boolean
    data:
      doc: >
        A CSV file with a header, or a JSON Lines file (`.jsonl`, `.ndjson`). Its rows are `op.row` in turn, starting
        over at the end. Rows that may be used only once need `count`, and no `warmup`.
      type: string
    seed: {doc: "The seed of `op.random`, of `arrivals` and of the phases of `spread`.", type: integer, minimum: 0, default: 0}
    processes:
      doc: Generator processes on each machine. They share one window and one schedule.
      type: integer
      minimum: 1
      maximum: 256
      default: 1
    cpus:
      doc: >
        The CPUs for the generators: a number, a list, or text such as `0-3,6`. With at least as many CPUs as
        processes, each has its own.
      forms: {string: {}, number: {type: integer, minimum: 0}, array: {minItems: 1, items: {type: integer, minimum: 0}}}

stage:
  doc: One of a load's `stages`.
  required: [duration]
  one_of: [rate, concurrency]
  properties:
    name: {doc: "Its key in `by_stage`. The default is `stage1`, `stage2` and so on.", type: string, minLength: 1}
    duration: {doc: Its length., is: positive_duration}
    rate:
      doc: Operations per second, or a ramp. Here 0 sends nothing.
      forms:
        number: {minimum: 0, maximum: 100000000}
        object:
          required: [from, to]
          properties:
            from: {doc: The rate at the stage's start., type: number, minimum: 0, maximum: 100000000}
            to: {doc: The rate at its end., type: number, minimum: 0, maximum: 100000000}
    concurrency:
      doc: The workers of a closed loop, or a ramp. One that is removed finishes its operation.
      forms:
        number: {type: integer, minimum: 0, maximum: 100000}
        object:
          required: [from, to]
          properties:
            from: {doc: The workers at the stage's start., type: integer, minimum: 0, maximum: 100000}
            to: {doc: The workers at its end., type: integer, minimum: 0, maximum: 100000}

expect:
  doc: >
    A condition on `value`, `status_code`, `headers`, `latency_ms` and `op`, the long form, or a list of these. One
    that is false or has no data fails the operation.
  forms:
    string: {}
    object: {is: expectation}
    array: {minItems: 1, items: {literal: true, forms: {string: {}, object: {is: expectation}}}}
expectation:
  doc: An `expect` in the long form.
  required: [that]
  properties:
    that: {doc: What must hold., type: string, literal: true}
    name: {doc: "Its failures have the kind `expect:NAME`.", is: text}

until:
  doc: >
    A condition on a message, which reads what `expect` does and `records`, the messages so far. A reply that ends
    before it holds is an error.
  type: string

history:
  doc: An operation on a register or a set. Each value is an expression, and may read `op`.
  one_of: [read, write, cas, add]
  properties:
    key: {doc: Which register. The default is one for all., is: history_value, literal: true}
    read: {doc: "What was read, from the reply's `value`. `none` if the key is absent.", type: string, literal: true}
    write: {doc: What is written., is: history_value, literal: true}
    cas:
      doc: "`[old, new]`, for a compare-and-set."
      literal: true
      minItems: 2
      maxItems: 2
      items: {is: history_value, literal: true}
    applied: {doc: "With `cas`: whether it was, from the reply's `value`.", type: string, literal: true}
    add: {doc: "What is added to the set. Each must differ, as `op.uuid` does.", is: history_value, literal: true}
history_value:
  type: [string, number, boolean, "null"]
