# The server of the benchmarks.
params:
  generator_cpu: {default: 0, help: The core of every generator.}
  server_cpu: {default: 1, help: The core of nginx.}

requires:
  commands:
    - {name: nginx, hint: "apt-get install nginx-light, which puts it in /usr/sbin"}

services:
  nginx:
    ports: [http, grpc, tls]
    shell: ulimit -n hard; exec nginx -e stderr -p ${{ self.dir }} -c ${{ self.dir }}/nginx.conf
    cpus: ${{ params.server_cpu }}
    ready:
      http: http://${{ self.addr.http }}/

routines:
  start_nginx:
    - file: {path: "${{ services.nginx.dir }}/nginx.conf", from: nginx.conf}
    - run: ${{ run.python }} frame.py 100 ${{ services.nginx.dir }}/reply
    - start: nginx
