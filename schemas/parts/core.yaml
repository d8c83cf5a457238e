# The scenario's own keys, and the modifiers of a step.
# runner/spec/schema/shorthand.py explains the short form.
expression: {doc: "Text with `${{ … }}` in it.", type: string, pattern: '\$\{\{'}
text: {doc: "Text. A number or boolean stands as it was typed.", type: [string, number, boolean]}
bare: {doc: "An expression, written without `${{ }}`.", type: [string, number, boolean]}
duration: {doc: "A duration with its unit: `500ms`, `1.5s`, `1m30s`.", format: runner-duration}
positive_duration: {doc: "A duration above zero, with its unit.", format: runner-positive-duration}
size: {doc: "Bytes, or a size with its unit: `4KiB` (4,096), `4kB` (4,000).", format: runner-size}
share:
  doc: A share from 0% to 100%, with its sign.
  type: string
  pattern: '^(100(\.0+)?|[0-9]{1,2}(\.[0-9]{1,20})?|\.[0-9]{1,20})%$'
  errorMessage: must be a share from 0% to 100%, such as 1% or 0.5%
identifier:
  doc: A name that expressions can read.
  type: string
  pattern: '^[^\W\d]\w*$'
  errorMessage: needs a name of letters, digits and _ that does not start with a digit
label:
  doc: A name that is safe in a file name.
  type: string
  pattern: '^\w[\w.-]{0,79}$'
  errorMessage: needs a name of at most 80 letters, digits, _, . and -
text_map: {doc: Names and their texts., values: {is: text}}
variables:
  doc: Environment variables and their texts. `null` unsets one.
  values: {type: [string, number, boolean, "null"]}
texts:
  doc: One text or a list of them.
  forms: {string number: {}, array: {items: {is: text}}}

scenario:
  doc: A benchmark or a failure test.
  properties:
    name: {doc: "The scenario's name. The default is the file's stem.", is: text, literal: true}
    description: {doc: "What it measures, for the report.", is: text}
    tags: {doc: Labels for `--tag` and `--skip-tag`., is: texts, literal: true}
    layer:
      doc: >
        A label such as `synthetic` or `real`, which may depend on params. It heads every report and CSV row, and
        results of two layers are never compared.
      is: text
    include:
      doc: >
        Files whose `params`, `requires`, `thresholds`, `services`, `probes` and `routines` are merged in. The
        including file wins, name by name.
      literal: true
      forms: {string: {}, array: {items: {type: string, literal: true}}}
    extends:
      doc: >
        A scenario file that this one is a variant of. It is included, and also gives every other key that this file
        lacks, except `name`.
      type: string
      pattern: '\.ya?ml$'
      errorMessage: needs the path of a .yaml or .yml file
      literal: true
    params:
      doc: "The inputs, each `name: default` or in the long form. Read as `params.name`."
      literal: true
      names: label
      values:
        literal: true
        forms: {string number boolean array null: {}, object: {is: param}}
    env_prefix:
      doc: >
        Each param of this file that has no `env` gets one: this text, which may be empty, and then the param's name in
        UPPER_SNAKE.
      type: string
      literal: true
    env_file: {doc: "A dotenv file to load, if it exists. Variables that are already set win.", type: string}
    results_dir:
      doc: >
        Where each run gets a folder named by its time, unless `--out` names one. It may read `params` and `env`.
        Absent or empty: `results/NAME` in the current folder.
      type: string
    requires: {doc: What must be there before anything starts., is: requires, literal: true}
    thresholds:
      doc: Limits with their reasons. Read as `thresholds.name`.
      literal: true
      names: label
      values: {is: threshold, literal: true}
    probes:
      doc: Named probes, for `probe`.
      literal: true
      names: label
      values: {is: named_probe, literal: true}
    routines:
      doc: Named lists of steps, for `call`.
      literal: true
      names: label
      values: {is: steps, literal: true}
    matrix:
      doc: >
        Axes, each with a list of values: scalars, or mappings with a `name` and optionally their own `repetitions`.
        The steps run once for each combination, the last axis varying fastest.
      literal: true
      names: label
      values: {is: axis}
    repetitions: {doc: How often the whole matrix is run through., is: run_repetitions, default: 1}
    setup: {doc: Steps run once before the cells. Their results and services are there for every cell., is: steps, literal: true}
    steps: {doc: "Steps run once per cell: one matrix combination, one repetition.", is: steps, literal: true, minItems: 1}
    teardown: {doc: "Steps run once at the end, whatever happened.", is: steps, literal: true}

repetitions: {doc: A number of repetitions., type: integer, minimum: 1}
run_repetitions:
  doc: A number of repetitions, or a range within which the run stops as soon as its comparisons are settled.
  forms:
    integer: {minimum: 1}
    object:
      required: [max]
      properties:
        min: {doc: "The fewest repetitions.", is: repetitions, default: 3}
        max: {doc: "The most. A range needs `report.compare.axis`.", is: repetitions}
axis:
  doc: The values of one axis.
  minItems: 1
  items:
    forms:
      string number boolean: {}
      object: {required: [name], errorMessage: "needs a `name`, to label its row"}

param:
  doc: The long form of a param. Without `default` it is required.
  properties:
    default: {doc: The value when none is given. It may read `env` and the params above it.}
    type:
      doc: Without it, the default gives the type. A `path` from the command line is relative to the current folder.
      enum: [text, number, boolean, list, path]
      literal: true
    help: {doc: "Shown by `runner run SCENARIO -- --help`. The default is the comment on the param's first line.", type: string, literal: true}
    env: {doc: "A variable that gives the value, unless the command line does.", type: string, literal: true}
    choices: {doc: The values allowed., literal: true, items: {is: text, literal: true}}
    secret: {doc: Mask the value in all that the runner writes., type: boolean, literal: true}
    marker:
      doc: >
        For a `path`: a file, such as `go.mod`, that marks a project's root. The value becomes the nearest folder at or
        above it that has this file, if there is one.
      type: string
      literal: true
    instead:
      doc: >
        A routine. When the value is not empty, false or 0, that routine is the whole run: one cell, with no
        `requires`, `setup`, services, builds, matrix or `report`.
      is: label
      literal: true

requires:
  doc: Preconditions. One that is not met is exit 3, also under `--dry-run`.
  properties:
    commands: {doc: Programs on PATH., is: requirements, literal: true}
    files: {doc: Files or folders., is: requirements, literal: true}
    env: {doc: Variables that are set and not empty., is: requirements, literal: true}
    python: {doc: Modules that `run.python` can import. Each is tried in a process of its own., is: requirements, literal: true}
    ports: {doc: Ports that are free., is: requirements, literal: true}
requirements:
  doc: Values, or entries in the long form.
  forms:
    string number: {}
    array:
      items:
        forms: {string number: {}, object: {is: requirement}}
requirement:
  doc: One precondition.
  required: [name]
  properties:
    name: {doc: "The command, file, variable, module or port, or a list of them.", is: texts}
    hint: {doc: What to do when it is not met., is: text}
    warn: {doc: Only warn when it is not met., type: boolean}
    if: {doc: Require it only when this holds., is: bare, literal: true}
    absent: {doc: "Require the opposite: that the command, file, variable or module is not there.", type: boolean}

threshold:
  doc: A limit and its reason.
  required: [value, basis]
  properties:
    value: {doc: The limit. It may depend on params., is: text}
    basis: {doc: "How the value was derived, or the word `provisional`.", type: string, minLength: 1}

steps:
  doc: Steps, run in order.
  items: {is: step, literal: true}

step:
  doc: Exactly one verb, and any of the modifiers.
  properties:
    id:
      doc: >
        Names the result. Every result has `status` (`ok`, `error`, `dnf`, `skipped`), `started_s`, `ended_s` and
        `elapsed_s`.
      is: identifier
      literal: true
    if: {doc: Skip the step unless this holds., is: bare, literal: true}
    timeout:
      doc: At the limit the step is DNF and the cell ends. What the step has so far is kept, and nothing is estimated.
      is: positive_duration
    allow_dnf: {doc: "A DNF here still ends the cell and is reported, but does not fail the run.", type: boolean}
    always:
      doc: Run even after the cell has ended. What would read a step that never ran is skipped.
      type: boolean
    background:
      doc: >
        Go on at once, or after a load when its window opens. Until `join`, only `pid`, `log` and `streams` can be
        read. At the cell's end, series and endless loads are stopped and the rest awaited.
      type: boolean
    secret: {doc: Keep this result out of everything written., type: boolean}
    at: {doc: "For `run`, `shell` and `file`: the instance where it happens, as that instance's user.", type: string}
    fault: {doc: "Put the step's start on the timeline as a fault, so that loads charge an outage to it.", is: event}
    repair: {doc: "Put the step's end on the timeline as a repair, if it succeeds.", is: event}
    profile: {doc: "Sample a service, or the step's own command, while the step runs.", is: profile, literal: true}
profile:
  doc: What is sampled for a flame graph, and how. All that is measured meanwhile is marked as profiled.
  properties:
    target:
      doc: "A service, an instance, or a list of these. Without it, the command of a `run` or `shell`."
      forms: {string: {minLength: 1}, object: {}, array: {minItems: 1}}
    with: {doc: The profiler. Empty text means none., enum: [perf, py-spy, ""], default: perf}
    if: {doc: Profile only when this holds., is: bare, literal: true}
    rate: {doc: Samples a second., type: integer, minimum: 1, maximum: 10000, default: 99}
    dwarf: {doc: "For `perf`: find the callers in code that has no frame pointers. It costs more.", type: boolean}
event:
  doc: A fault or a repair on the timeline. It replaces the one that the step's verb would put there.
  required: [kind, target]
  properties:
    kind: {doc: "What is done, in a word or two.", type: string, minLength: 1}
    target:
      doc: "What it is done to: a service, an instance, any other name, or a list of these."
      forms: {string: {minLength: 1}, number object: {}, array: {minItems: 1}}

checks:
  doc: An expression, a check in the long form, or a list of these.
  forms:
    string boolean: {}
    object: {is: check}
    array:
      minItems: 1
      items:
        literal: true
        forms: {string boolean: {}, object: {is: check}}
check:
  doc: A check in the long form.
  required: [that]
  properties:
    that: {doc: What must hold., type: [string, boolean], literal: true}
    name: {doc: Its name in reports., is: text}
    show:
      doc: >
        Names and expressions, reported beside the values that it read. One with no data is left out. `elapsed_s` is
        also the check's time in junit.xml. Not in `report.assert`.
      literal: true
      minProperties: 1
      values: {is: bare, literal: true}
    known_gap:
      doc: >
        Why it is expected to be false. If it comes out true it is `gap_closed` and fails, so that the scenario gets
        updated. Not on a gate.
      type: string
      minLength: 1
