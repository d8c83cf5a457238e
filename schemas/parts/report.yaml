# The scenario's `report` key.
scenario:
  properties:
    report: {doc: "What the reports show beyond the standard sections, and the checks across repetitions.", is: report, literal: true}

report:
  doc: Tables, notes, comparisons and checks on medians.
  properties:
    notes:
      doc: Text printed with the numbers, wherever they go. It may read `params`; an empty note is left out.
      forms:
        string number: {}
        object: {is: report_note}
        array:
          items:
            forms: {string number boolean: {}, object: {is: report_note}}
    conditions:
      doc: More run conditions, each a heading and an expression. They are evaluated after `setup`, and can read its results.
      literal: true
      values: {is: bare, literal: true}
    tables:
      doc: The tables of results. The default is one of all recorded values, and those of `table` steps that have at most 20 rows.
      literal: true
      items: {is: report_table, literal: true}
    compare: {doc: "Compare each row with a baseline: a value of one axis, or an earlier run.", is: report_compare, literal: true}
    assert:
      doc: >
        Checks on medians, made for each compared row, or without `compare` for each row. They read `row`, `baseline`,
        `matrix`, `params` and `thresholds`. A row that has a DNF, or gave a number in under half of its repetitions, is
        `no_data`, which fails.
      is: checks
      literal: true
    template:
      doc: >
        A Jinja template that replaces or extends a bundled one: `*.html.j2` gives report.html, `*.xml.j2` gives
        junit.xml, and any other results.md.
      type: string

report_note:
  doc: A note in the long form.
  required: [text]
  properties:
    text: {doc: The note., is: text}
    if:
      doc: Print it only when this holds. It is decided before `setup`, from `params`, `thresholds`, `env` and `run`.
      is: bare
      literal: true

report_table:
  doc: A table with a row for each matrix combination, or with the rows that `table` steps wrote.
  properties:
    title: {doc: Its heading., is: text}
    columns:
      doc: >
        Headings, each with the name of a recorded value, or with `from` the name of a column of those rows. That
        name's suffix gives the unit. The default is all of them.
      literal: true
      minProperties: 1
      values: {type: string}
    from: {doc: "The `name` of a `table` step, whose rows are shown as they are, for each cell.", is: label}

report_compare:
  doc: A baseline, and how differences from it are judged.
  one_of: [axis, run]
  properties:
    axis: {doc: The matrix axis whose values are compared. Their repetitions are paired., is: text}
    baseline: {doc: The value on `axis` that the others are compared with. The default is the first., is: text}
    run: {doc: "An earlier run's folder or results.json, with the same layer. Empty text means no comparison.", type: string}
    values:
      doc: The recorded values to compare, each of which needs a direction. The default is every number; fewer give narrower intervals.
      forms: {string: {}, array: {items: {type: string}}}
    better:
      doc: "Which direction is better, by value, where the name does not say or says otherwise."
      literal: true
      values: {enum: [higher, lower]}
    tolerance:
      doc: The relative change that still counts as no difference.
      type: number
      minimum: 0
      exclusiveMaximum: 1
      default: 0.02
    fail_on:
      doc: >
        `worse` fails the run if a value is worse or has gone missing, or if none could be judged. `unproven` also fails
        it if a comparison is inconclusive.
      enum: [never, worse, unproven]
      default: never
