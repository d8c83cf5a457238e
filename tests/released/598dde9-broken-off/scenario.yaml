# The first release ran this, and was killed in the third of its four cells.
include: [shared.yaml]
params: {greeting: {default: hello}}
thresholds: {least: {value: 20, basis: the load's count}}
matrix: {size: [1, 2]}
repetitions: 2
steps:
  - shell: echo ${{ matrix.size }}-${{ cell.repetition }} >> ran.txt
  - file: {path: "${{ cell.dir }}/page.txt", from: page.txt}
  - call: pause
  - id: calls
    load: {python: "work.py:call", count: 20}
  - defer: {steps: [{shell: echo undone >> undone.txt}]}
  - if: matrix.size == 1 and cell.repetition == 2
    wait: {file: go-on}
  - record: {calls: calls.ok}
  - assert: calls.ok >= thresholds.least
report:
  assert: [row.calls == 20]
