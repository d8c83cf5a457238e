# yaml-language-server: $schema=runner.schema.json
#
# Check it with `runner validate FILE`, and run it with `runner run FILE`.
description: Latency of a web server at a fixed rate.

# Inputs. Change one with `--set rate=100`.
params:
  rate: 50
  duration: 5s

# Limits, each with its reason, or the word `provisional`.
thresholds:
  p99_ms: {value: 500, basis: provisional}

# Long-running processes. Put your own command here; the runner picks a free port.
services:
  web:
    ports: [http]
    command: ${{ run.python }} -m http.server --bind 127.0.0.1 ${{ self.ports.http }}
    cwd: ${{ self.dir }}
    ready:
      http: http://${{ self.addr.http }}/

# The steps run once for each repetition, and the report gives the median.
repetitions: 1
steps:
  - start: web
  - id: traffic
    load:
      http: http://${{ services.web.addr.http }}/
      rate: ${{ params.rate }}
      duration: ${{ params.duration }}
  - record:
      p99_ms: traffic.latency_ms.p99
  - assert: values.p99_ms < thresholds.p99_ms
