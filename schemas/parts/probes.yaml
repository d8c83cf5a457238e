# What the verbs and modifiers that read a probe share.
parse:
  doc: "`text`, `json`, `jsonl`, `csv`, `xml`, `prometheus`, or a regular expression. Numbers become numbers."
  forms:
    string: {enum: [text, json, jsonl, csv, xml, prometheus]}
    object:
      required: [regex]
      properties:
        regex: {doc: "Each match gives a row of its named groups, with `file` and `n`, its number from 1.", type: string}

probe:
  doc: One source, and how to read it.
  properties:
    probe:
      doc: An entry of `probes`. The other keys are added to its keys, or replace them.
      is: label
      literal: true
    parse: {doc: How the text becomes `value`., is: parse, default: text}
    select: {doc: "An expression of `value`, to keep only part of each reading.", is: bare, literal: true}
    since: {doc: Skip the log lines from before the step with this id began., is: identifier, literal: true}
    of: {doc: "Read the probe for each running instance of this service, as `self`.", is: target}
    request_timeout:
      doc: The limit on one reading. For a single reading, the step's own `timeout` replaces the default.
      is: positive_duration
      default: 10s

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
named_probe:
  doc: A probe that others name. It is evaluated where it is used.
  extends: probe
  properties:
    until: *until
    every: *every

step:
  properties:
    meter:
      doc: >
        A Prometheus probe, read before and after the step. The result's `meter` has each counter's increase, for
        `metric`, and `lower_bound`, which is true if part of it could not be read.
      is: probe
      literal: true
