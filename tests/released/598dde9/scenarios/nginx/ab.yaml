name: nginx-ab
description: What writing an access log costs nginx, in throughput and in CPU time for each request.
layer: real

params:
  duration: {default: 1s, help: The measured window of each cell.}

requires:
  commands:
    - {name: nginx, hint: "apt-get install nginx-light, which puts it in /usr/sbin"}

matrix:
  config:
    - {name: no-log, directives: "access_log off;"}
    - {name: access-log, directives: "access_log access.log;"}
repetitions: 14

services:
  nginx:
    ports: [http]
    command: nginx -e stderr -p ${{ self.dir }} -c ${{ self.dir }}/nginx.conf
    ready:
      http: http://${{ self.addr.http }}/

steps:
  - file: {path: "${{ services.nginx.dir }}/nginx.conf", from: nginx.conf}
  - start: nginx
  - id: traffic
    load:
      http: http://${{ services.nginx.addr.http }}/
      duration: ${{ params.duration }}
  - id: used
    scrape: {process: nginx}
  - assert: {name: Every request got the whole reply, that: traffic.ok > 0 and traffic.bytes == 5 * traffic.ok}
  - record:
      requests_per_s: traffic.ops_per_s
      server_cpu_per_request_us: used.value.cpu_s / traffic.ok * 1000000

report:
  compare: {axis: config, baseline: no-log}
  notes:
    - The generator shares this machine with nginx. If it is saturated, the CPU time is the figure to compare.
