description: What clients see when one of two web servers is killed.
layer: synthetic

thresholds:
  outage_s: {value: 1, basis: the other replica takes over at once}

services:
  web:
    replicas: 2
    ports: [http]
    command: ${{ run.python }} quickstart/standin/web.py ${{ self.ports.http }}
    ready: {http: "http://${{ self.addr.http }}/"}

steps:
  - start: web
  - id: traffic
    background: true
    load:
      http:
        url: ${{ services.web | fill('http://{addr.http}/') }}
      rate: 500
      duration: 9s
      allow_errors: true
  - sleep: 3s
  - kill: web-1
  - sleep: 3s
  - start: web-1
  - join: traffic
  - assert:
      - traffic.longest_gap_s < thresholds.outage_s
      - traffic.errors < 0.02 * traffic.ops
