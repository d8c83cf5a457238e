# Probes, and the verbs that read them.
parse:
  doc: "`text`, `json`, `jsonl`, `csv`, `prometheus`, or a regular expression. Numbers become numbers."
  forms:
    string: {enum: [text, json, jsonl, csv, prometheus]}
    object:
      required: [regex]
      properties:
        regex: {doc: "Each match gives a row of its named groups, with `file` and `n`, its number from 1.", type: string}

probe:
  doc: One source, and how to read it.
  properties:
    http:
      doc: A URL to GET, or the long form. The value is the body. Redirects are not followed.
      forms: {string: {}, object: {is: probe_http}}
    tcp: {doc: A `host:port` that accepts a connection. The value is true., type: string}
    log: {doc: "The output of a service or instance in this cell. Under `ready`, that since its latest start.", is: target}
    file: {doc: A path or a glob. Several files give their rows in the order of their names., type: string}
    command:
      doc: A command that must succeed. The value is its standard output.
      forms:
        string boolean array: {is: command}
        object:
          one_of: [command, shell]
          properties:
            command: {doc: The command., is: command}
            shell: {doc: "In place of `command`: a script.", type: string, literal: true}
            env: {doc: Variables to add., is: text_map}
            cwd: {doc: The folder to run in., type: string}
            ok: {doc: The exit codes that count as a reading., is: exit_codes, default: 0}
    process:
      doc: >
        A service, an instance, a list, or a pid. The value has `cpu_s` since the latest start, `rss_bytes` and
        `processes`, summed over all descendants. In `rss_bytes`, a page that they share counts once (PSS).
      type: [string, array, object, integer]
    parse: {doc: How the text becomes `value`., is: parse, default: text}
    select: {doc: "An expression of `value`, to keep only part of each reading.", is: bare, literal: true}
    since: {doc: Skip the log lines from before the step with this id began., is: identifier, literal: true}
    of: {doc: "Read the probe for each running instance of this service, as `self`.", is: target}
    request_timeout:
      doc: The limit on one reading. For a single reading, the step's own `timeout` replaces the default.
      is: positive_duration
      default: 10s

probe_http:
  doc: One HTTP request.
  required: [url]
  properties:
    url: {doc: The URL., type: string}
    method: {doc: "The default is GET, or POST with `body` or `json`.", type: string}
    headers: {doc: Request headers., is: text_map}
    body: {doc: "The body, as text or bytes.", is: text}
    json: {doc: "In place of `body`: any value, sent as JSON."}
    ok:
      doc: "The statuses that count as an answer, or `any`. The default is any below 400."
      forms: {string: {enum: [any]}, number: {type: integer}, array: {minItems: 1, items: {type: integer}}}
    tls: {doc: Settings for an `https` URL., is: tls}

ready:
  doc: A probe that can be read, and for which `until` holds, once an instance can serve.
  extends: probe
  properties:
    until: &until {doc: A condition on `value`., is: bare, literal: true}
    every: &every {doc: The time between readings., is: positive_duration, default: 50ms}
    timeout: {doc: How long the start may take., is: positive_duration, default: 60s}
scrape:
  doc: A probe, read once or as a series.
  extends: probe
  properties:
    every: {doc: "With `background`: the time between the samples of a series.", is: positive_duration}
wait:
  doc: A probe and a condition, or either alone.
  extends: probe
  properties:
    until: *until
    every: *every
    within: {doc: "Give up after this long with `met` false, which is an outcome and no DNF.", is: positive_duration}

step:
  one_of: [request, scrape, wait]
  properties:
    meter:
      doc: >
        A Prometheus probe, read before and after the step. The result's `meter` has each counter's increase, for
        `metric`, and `lower_bound`, which is true if part of it could not be read.
      is: probe
      literal: true
    request:
      doc: >
        One `http` or `grpc` call. The result has `value`, `status_code` and `headers`. An HTTP error status ends the
        cell, unless `ok` lists it or a step reads `ID.status_code`.
      is: probe
      literal: true
    scrape:
      doc: "Read a probe into `value`, or with `every` into `samples`, each with `t_s`, `value` and `error`."
      is: scrape
      literal: true
    wait:
      doc: >
        Read a probe until a condition holds, for at most the step's `timeout` (60s). What cannot be read yet means
        "not yet". The result has `met`, `value`, `instance`, and `error`, why it was not met.
      is: wait
      literal: true
