description: A Nebula mesh held under load. Ticks stay inside their period and clients inside their bandwidth.
layer: real
tags: [soak]
include: mesh.yaml

setup: [call: build]

steps:
  - call: start
  - call: {routine: steady_load, with: {name: sustained, ramp_seconds: "${{ params.ramp_seconds }}"}}
