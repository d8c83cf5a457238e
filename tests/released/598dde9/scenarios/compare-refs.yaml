# runner run compare-refs -- -refs v1.0,main -build make -command './app --self-test'
description: The time, CPU and memory that one command takes at each of several git refs.
params:
  command: {help: "Bash to measure, run in each ref's worktree."}
  refs: {default: [HEAD, checkout=], help: "Refs or name=ref, the baseline first. name= is the checkout as it stands."}
  build: {default: ":", help: Bash run once in each worktree.}
  prepare: {default: ":", help: "Bash run before each measurement, and not measured."}
  runs: {default: 10, help: Measurements of each ref.}
  source: {default: "", type: path, help: A git checkout or URL. Empty is the current folder.}

builds:
  source: ${{ params.source }}
  refs: ${{ params.refs }}
  command: bash -ec ${{ params.build }}
matrix: {ref: "${{ builds }}"}
repetitions: ${{ params.runs }}
steps:
  - run: {command: "bash -ec ${{ params.prepare }}", cwd: "${{ matrix.ref.src }}"}
  - {id: timed, run: {command: "bash -ec ${{ params.command }}", cwd: "${{ matrix.ref.src }}"}}
  - record: {wall_s: timed.elapsed_s, cpu_s: timed.cpu_s, max_rss_bytes: timed.max_rss_bytes}
report: {compare: {axis: ref}}
