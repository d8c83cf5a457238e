name: bench-overhead
description: What the runner itself costs, to validate a scenario and to run many cells.
layer: real

thresholds:
  validate_times: {value: 2.5, basis: the four libraries that it cannot do without should be much of its start}
  cells_times: {value: 12, basis: "ten times the cells, and a fifth for noise"}

repetitions: 5

setup:
  # An installed package has its bytecode; a checkout may not.
  - run: ${{ run.python }} -c "import compileall, runner; compileall.compile_dir(runner.__path__[0], quiet=1)"

steps:
  - id: starts
    for_each:
      in: ${{ range(5) }}
      steps:
        - {id: imports, run: "${{ run.python }} -c 'import yaml, jsonschema, jinja2, click'"}
        - {id: validate, run: "${{ run.python }} -m runner validate etcd/leader-kill"}
  - file:
      path: ${{ cell.dir }}/cells.yaml
      text: {matrix: {n: "${{ range(100) }}"}, steps: [{record: {n: matrix.n}}, {assert: matrix.n >= 0}]}
  - id: few
    run: {command: "${{ run.python }} -m runner run cells.yaml --reps 10", cwd: "${{ cell.dir }}"}
  - id: many
    run: {command: "${{ run.python }} -m runner run cells.yaml --reps 100", cwd: "${{ cell.dir }}"}
  - record:
      imports_s: starts.items | pluck(it.imports.elapsed_s) | median
      validate_s: starts.items | pluck(it.validate.elapsed_s) | median
      validate_times: values.validate_s / values.imports_s
      thousand_cells_s: few.elapsed_s
      ten_thousand_cells_s: many.elapsed_s
      cells_times: many.elapsed_s / few.elapsed_s

report:
  assert:
    - row.validate_times <= thresholds.validate_times
    - row.cells_times <= thresholds.cells_times
