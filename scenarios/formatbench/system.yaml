params:
  source: {default: "", type: path} # your daemon's checkout or URL; empty is the stand-in
  endpoint: "" # the bucket's service; empty is AWS_ENDPOINT_URL or AWS
  s3: {default: moto, choices: [moto, minio]} # the server to start
  scale: 1 # multiplies the generated commits
  metric: objgit_s3_requests_total # the daemon's counter, by `operation`
  build_command: >- # bash, run in each worktree
    ${{ 'go build -o "$BUILD_DIR/objgitd" ./cmd/objgitd' if params.source
    else 'cp *.py "$BUILD_DIR" && "$PYTHON" -m compileall -q "$BUILD_DIR"' }}
  toolchain_command: >- # bash that prints the compiler's version
    ${{ 'go version' if params.build_command.startswith('go ') else 'true' }}
  daemon_command: >- # one command, in bash's syntax
    ${{ '"$BUILD_DIR/objgitd"' if params.source else '"$PYTHON" "$BUILD_DIR/objgitd.py"' }}
    -bucket "$BUCKET" -http-bind "$HTTP_BIND" -metrics-bind "$METRICS_BIND" -ssh-bind= -allow-push
    -pack-cache-dir "$PACK_CACHE_DIR"

requires:
  commands:
    - git
    - {name: minio, if: not params.bucket and params.s3 == 'minio', hint: conda-forge has minio-server}
  python:
    - name: [dulwich, flask_cors, moto]
      if: not params.source or (not params.bucket and params.s3 == 'moto')
      hint: install runner's `demo` extra
  env:
    - {name: BUCKET, if: params.endpoint != '' and not params.bucket, hint: -endpoint needs -bucket}

services:
  moto:
    ports: s3
    command: ${{ run.python }} -m moto.server -H 127.0.0.1 -p ${{ self.ports.s3 }}
    ready: {tcp: "${{ self.addr.s3 }}"}
  minio:
    ports: s3
    command: minio server --quiet --address ${{ self.addr.s3 }} --certs-dir certs data
    cwd: ${{ self.dir }}
    env: {MINIO_ROOT_USER: throwaway, MINIO_ROOT_PASSWORD: throwaway, MINIO_UPDATE: off, MINIO_BROWSER: off}
    ready: {http: "http://${{ self.addr.s3 }}/minio/health/cluster"}
  daemon:
    ports: {http: "${{ params.http_bind }}", metrics: "${{ params.metrics_bind }}"}
    command: [bash, -c, "exec ${{ params.daemon_command }}"]
    cwd: ${{ matrix.build.src }}
    env:
      BUILD_DIR: ${{ matrix.build.dir }}
      BUCKET: ${{ bucket }}
      HTTP_BIND: ${{ self.addr.http }}
      METRICS_BIND: ${{ self.addr.metrics }}
      PACK_CACHE_DIR: ${{ self.dir }}
      PYTHON: ${{ run.python }}
    # Not its log: objgitd says "listening" before it binds.
    ready: {probe: metrics, timeout: "${{ params.ready_wait }}"}
    stop: {signal: INT, grace: 30s}

probes:
  metrics: {http: "http://${{ services.daemon.addr.metrics }}/metrics"}
  usage:
    s3: {bucket: "${{ bucket }}", prefixes: "${{ prefixes }}"}
