name: nginx-ab
description: What an access log and the highest gzip level each cost nginx, when it compresses a page for every request.
layer: real

params:
  duration: {default: 1s, help: The measured window of each cell.}

requires:
  commands:
    - {name: nginx, hint: "apt-get install nginx-light, which puts it in /usr/sbin"}

matrix:
  config:
    - {name: no-log, directives: "access_log off; gzip_comp_level 1;"}
    - {name: access-log, directives: "access_log access.log; gzip_comp_level 1;"}
    - {name: gzip-9, directives: "access_log off; gzip_comp_level 9;"}
repetitions: {min: 5, max: 30}

services:
  nginx:
    ports: [http]
    command: nginx -e stderr -p ${{ self.dir }} -c ${{ self.dir }}/nginx.conf
    ready:
      http: http://${{ self.addr.http }}/

steps:
  - file: {path: "${{ services.nginx.dir }}/nginx.conf", from: nginx.conf}
  - shell: seq -f '<li><a href="/items/%g">In stock</a></li>' 2000 > ${{ services.nginx.dir }}/index.html
  - id: page
    scrape: {file: {path: "${{ services.nginx.dir }}/index.html", size: true}}
  - start: nginx
  - id: traffic
    load:
      http: {url: "http://${{ services.nginx.addr.http }}/", headers: {Accept-Encoding: gzip}}
      concurrency: 4
      duration: ${{ params.duration }}
  - id: used
    scrape: {process: nginx}
  - assert: {name: The replies were compressed, that: 0 < traffic.bytes / traffic.ok < page.value / 5}
  - record:
      requests_per_s: traffic.ops_per_s
      server_cpu_per_request_us: used.value.cpu_s / traffic.ok * 1000000
      reply_bytes: traffic.bytes / traffic.ok

report:
  compare: {axis: config, baseline: no-log, values: server_cpu_per_request_us, tolerance: 0.15}
  notes:
    - The generator shares this machine with nginx, so CPU time is compared. It depends less on other work than the rate does.
