# Holds the restore curve of either layer against the CSV in `params.baseline`.
requires:
  files:
    - {name: "${{ params.baseline }}", if: params.baseline != ''}

routines:
  read_baseline:
    - id: rows
      scrape: {file: "${{ params.baseline }}", parse: csv, select: value | sort(attribute='step')}
    - let:
        curve: rows.value
        steps_s: curve | pluck(it.seconds) | diff
    - gate:
        - name: The baseline is one curve, with steps from 1 and seconds that never fall
          that: curve | pluck(it.step) == range(1, curve | length + 1) and steps_s | min >= 0
        - name: The baseline is of this layer
          that: curve | all(it.layer | default(args.layer) == args.layer)

  # Reads the caller's `baseline` and `steps_s`.
  compare_steps:
    - assert:
        name: Each step is inside the per-container budget
        that: steps_s | max <= thresholds.restore_per_container_s
    - for_each:
        in: ${{ steps_s | zip(baseline.steps_s, shortest=true) }}
        steps:
          - assert:
              name: Step ${{ index }} is close to the baseline's
              that: item[0] <= thresholds.baseline_factor * [item[1], thresholds.baseline_floor_s] | max
