description: Every client joins a Nebula mesh at once, with no ramp.
layer: real
tags: [soak]
include: mesh.yaml

setup: [call: build]

steps:
  - call: start
  - call: {routine: steady_load, with: {name: burst, ramp_seconds: 0}}
