name: formatbench
description: What a git server's storage layout in S3 costs, measured by a mirror push and a cold clone on each build.
layer: ${{ 'real' if params.source and params.bucket else 'synthetic' }}

params:
  repos:
    default: [all]
    env: REPOS
    help: small, many, blobs, or all of those; objgit, x or tigris-blog from GitHub; or name=url-or-path.
  builds: {default: [before, after], env: BUILDS, help: "before, after or name=ref. The first is the baseline."}
  before_ref: {default: v1.0.2, env: BEFORE_REF, help: The ref of the build `before`.}
  reps: {default: 0, env: REPS, help: Repetitions of every repository. 0 is each one's own.}
  org: {default: formatbench, env: ORG, help: The first part of every key prefix.}
  push_timeout: {default: 45m, env: PUSH_TIMEOUT, help: A push that takes longer is a DNF.}
  clone_timeout: {default: 30m, env: CLONE_TIMEOUT, help: A clone that takes longer is a DNF.}
  allow_dnf: {default: false, help: Exit 0 although a cell was a DNF.}
  ready_wait: {default: 60s, env: READY_WAIT, help: How long a daemon may take to answer on /metrics.}
  http_bind: {default: "", env: HTTP_BIND, help: The daemon's host:port for git. Empty is a free port on loopback.}
  metrics_bind: {default: "", env: METRICS_BIND, help: The daemon's host:port for /metrics. Empty is a free port.}
  verify: {default: true, env: VERIFY, help: Compare each clone with its mirror.}
  refresh_mirrors: {default: false, env: REFRESH_MIRRORS, help: Fetch the corpus again first.}
  mirror_dir: {default: "", type: path, env: MIRROR_DIR, help: The cache of mirrors. Empty is .runner here.}
  worktree_dir: {default: "", type: path, env: WORKTREE_DIR, help: The cache of builds. Empty is .runner here.}
  scale: {default: 1, help: Multiplies the commits of the generated repositories.}

  bucket: {default: "", env: BUCKET, help: A bucket that exists. Empty is an S3 server that lasts for this run.}
  endpoint: {default: "", help: The URL of the bucket's service. Empty is AWS_ENDPOINT_URL or else AWS.}
  s3: {default: moto, choices: [moto, minio], help: The server to start when there is no bucket.}

  source: {default: "", type: path, help: Your daemon's git checkout or URL. Empty is the stand-in.}
  build_command:
    help: Bash, run in each build's worktree. It writes to $BUILD_DIR.
    default: >-
      ${{ 'go build -o "$BUILD_DIR/objgitd" ./cmd/objgitd' if params.source
      else 'cp *.py "$BUILD_DIR" && "$PYTHON" -m compileall -q "$BUILD_DIR"' }}
  toolchain_command:
    help: Bash that prints the compiler's version, for the report. A new version builds again.
    default: ${{ 'go version' if params.build_command.startswith('go ') else 'true' }}
  daemon_command:
    help: One command, in bash's syntax. It can read $BUILD_DIR, $BUCKET, $HTTP_BIND, $METRICS_BIND and $PACK_CACHE_DIR.
    default: >-
      ${{ '"$BUILD_DIR/objgitd"' if params.source else '"$PYTHON" "$BUILD_DIR/objgitd.py"' }}
      -bucket "$BUCKET" -http-bind "$HTTP_BIND" -metrics-bind "$METRICS_BIND" -ssh-bind= -allow-push
      -pack-cache-dir "$PACK_CACHE_DIR"
  metric: {default: objgit_s3_requests_total, help: "The daemon's counter of S3 requests, with the label `operation`."}

env_file: ${{ params.source or '/dev/null' }}/.env

requires:
  commands:
    - git
    - {name: minio, if: "params.bucket == '' and params.s3 == 'minio'", hint: "conda-forge has it as minio-server"}
  env:
    - {name: BUCKET, if: "params.endpoint != '' and params.bucket == ''", hint: "-endpoint needs -bucket"}
  # Else a daemon that is already there would be measured in place of each build.
  ports:
    - {name: "${{ params.http_bind.split(':') | last }}", if: "params.http_bind != ''"}
    - {name: "${{ params.metrics_bind.split(':') | last }}", if: "params.metrics_bind != ''"}

services:
  moto:
    ports: [s3]
    command: ${{ run.python }} -m moto.server --host 127.0.0.1 --port ${{ self.ports.s3 }}
    ready: {tcp: "${{ self.addr.s3 }}"}
  minio:
    ports: [s3]
    command: minio server --quiet --address ${{ self.addr.s3 }} --certs-dir ${{ self.dir }}/certs ${{ self.dir }}/data
    env: {MINIO_ROOT_USER: stand-in, MINIO_ROOT_PASSWORD: stand-in, MINIO_UPDATE: "off", MINIO_BROWSER: "off"}
    ready: {http: "http://${{ self.addr.s3 }}/minio/health/cluster"}
  daemon:
    ports: [http, metrics]
    command: [env, "${{ aws_env }}", bash, -c, "exec ${{ params.daemon_command }}"]
    cwd: ${{ matrix.build.src }}
    env:
      BUILD_DIR: ${{ matrix.build.dir }}
      BUCKET: ${{ bucket }}
      HTTP_BIND: ${{ http_bind }}
      METRICS_BIND: ${{ metrics_bind }}
      PACK_CACHE_DIR: ${{ self.dir }}
      PYTHON: ${{ run.python }}
    # Not its log: objgitd says "listening" before it binds.
    ready: {http: "http://${{ metrics_bind }}/metrics", timeout: "${{ params.ready_wait }}"}
    stop: {signal: INT, grace: 30s}

setup:
  - let:
      embedded: params.bucket == ''
      bucket: params.bucket or 'formatbench'
      key: "'stand-in' if embedded else ''"
      checkout: "'' if '://' in params.source else params.source"
      generated: run.dir ~ '/generated'
  - if: (embedded and params.s3 == 'moto') or params.source == ''
    run:
      - ${{ run.python }}
      - -c
      - |
        import importlib.util, sys
        if not all(map(importlib.util.find_spec, ["dulwich", "flask", "flask_cors", "moto"])):
            sys.exit("The stand-ins need runner's `demo` extra: in its checkout, pip install '.[demo]'")
  - if: embedded
    start: ${{ params.s3 }}
  - let:
      endpoint: >-
        'http://' ~ services[params.s3].addr.s3 if embedded
        else params.endpoint or env.get('AWS_ENDPOINT_URL_S3') or env.get('AWS_ENDPOINT_URL') or ''
      # Arguments of env(1). With the embedded server, none of your own AWS settings may reach the daemon.
      aws_env: >-
        (['-u', 'AWS_PROFILE', '-u', 'AWS_SESSION_TOKEN', 'AWS_ACCESS_KEY_ID=' ~ key, 'AWS_SECRET_ACCESS_KEY=' ~ key,
        'AWS_REGION=us-east-1', 'AWS_DEFAULT_REGION=us-east-1', 'AWS_EC2_METADATA_DISABLED=true'] if embedded else [])
        + (['AWS_ENDPOINT_URL=' ~ endpoint, 'AWS_ENDPOINT_URL_S3=' ~ endpoint] if endpoint else [])
  - if: embedded
    s3:
      <<: &store
        endpoint: ${{ endpoint }}
        bucket: ${{ bucket }}
        region: ${{ 'us-east-1' if embedded else '' }}
        access_key: ${{ key }}
        secret_key: ${{ key }}
      create: true
  # A wrong bucket or credential shows now, and not after the builds.
  - scrape:
      s3: {<<: *store, prefixes: "${{ params.org }}/${{ run.id }}/"}
  - run: ${{ run.python }} standin/generate.py ${{ generated }} --scale ${{ params.scale }}
  - id: toolchain
    run: {command: [bash, -ec, "${{ params.toolchain_command }}"], cwd: "${{ checkout or '.' }}"}

builds:
  source: ${{ params.source or generated ~ '/objgitd.git' }}
  refs: {before: "${{ params.before_ref }}", after: ""}
  select: ${{ params.builds }}
  command: [bash, -ec, "${{ params.build_command }}"]
  env: {BUILD_DIR: "${{ build.dir }}", PYTHON: "${{ run.python }}", TOOLCHAIN: "${{ toolchain.stdout }}"}
  cache: ${{ params.worktree_dir }}

corpus:
  repos:
    small: {url: "${{ generated }}/small.git", repetitions: "${{ params.reps or 3 }}"}
    many: {url: "${{ generated }}/many.git", repetitions: "${{ params.reps or 2 }}"}
    blobs: {url: "${{ generated }}/blobs.git", repetitions: "${{ params.reps or 3 }}"}
    objgit: {url: "https://github.com/tigrisdata/objgit", repetitions: "${{ params.reps or 3 }}", optional: true}
    x: {url: "https://github.com/Xe/x", repetitions: "${{ params.reps or 2 }}", optional: true}
    tigris-blog: {url: "https://github.com/tigrisdata/tigris-blog", repetitions: "${{ params.reps or 3 }}", optional: true}
  select: ${{ params.repos or 'all' }}
  refresh: ${{ params.refresh_mirrors }}
  cache: ${{ params.mirror_dir }}

matrix:
  repo: ${{ corpus }}
  build: ${{ builds }}
repetitions: ${{ params.reps or 3 }}

steps:
  - gate: {name: "the repository is whole, and no shallow clone", that: not matrix.repo.shallow}
  - let:
      prefix: params.org ~ '/' ~ matrix.build.name ~ '-' ~ matrix.repo.name ~ '-' ~ cell.id
      # Builds disagree on whether the URL's .git is part of the key.
      prefixes: "[prefix ~ '/', prefix ~ '.git/']"
      http_bind: params.http_bind or services.daemon.addr.http
      metrics_bind: params.metrics_bind or services.daemon.addr.metrics
      url: "'http://' ~ http_bind ~ '/' ~ prefix ~ '.git'"
      copy: cell.dir ~ '/clone.git'
  # Both lists have the prefix before any key does. The embedded server's keys go with it, and need no cleanup.
  - if: not embedded
    defer:
      manual: true
      steps:
        - s3: {endpoint: "${{ endpoint }}", bucket: "${{ bucket }}", delete: "${{ prefixes }}"}
  - file: {path: "${{ run.dir }}/repos.txt", text: "${{ prefix }}\n", append: true}

  - start: daemon
  - id: push
    run:
      command: git --git-dir ${{ matrix.repo.path }} push --mirror ${{ url }}
      env: &git
        GIT_CONFIG_GLOBAL: /dev/null
        GIT_CONFIG_NOSYSTEM: 1
        GIT_TERMINAL_PROMPT: 0
        LC_ALL: C
        no_proxy: 127.0.0.1
    timeout: ${{ params.push_timeout }}
    allow_dnf: ${{ params.allow_dnf }}
    meter: &requests
      http: http://${{ metrics_bind }}/metrics
  # A daemon goes on writing when its client has gone, and the bytes must be those at the limit.
  - always: true
    if: push.status == 'dnf'
    kill: daemon
  - id: stored
    always: true
    if: push.status != 'skipped'
    scrape:
      s3: {<<: *store, prefixes: "${{ prefixes }}"}
      request_timeout: 30m
  # A series is absent until its first call, hence the defaults.
  - always: true
    record:
      push_s: push.elapsed_s
      push_requests: push.meter | metric(params.metric, default=0)
      push_puts: push.meter | metric(params.metric, operation='PutObject', default=0)
      push_gets: push.meter | metric(params.metric, operation='GetObject', default=0)
      push_heads: push.meter | metric(params.metric, operation='HeadObject', default=0)
      push_lists: push.meter | metric(params.metric, operation='ListObjectsV2', default=0)
      stored_keys: stored.value.keys
      stored_bytes: stored.value.bytes
  # Without these, a wrong metric name, bucket or key layout would be reported as a cost of zero.
  - gate:
      - {name: the daemon counts its requests, that: "push.meter | metric(params.metric) > 0"}
      - {name: the push is in the bucket, that: stored.value.keys > 0}

  - restart: {target: daemon, fresh: true}
  # With unpackLimit, git keeps a small pack too as it arrived, and its size is the bytes on the wire.
  - id: clone
    run: {command: "git -c fetch.unpackLimit=1 clone --mirror --progress ${{ url }} ${{ copy }}", env: *git}
    timeout: ${{ params.clone_timeout }}
    allow_dnf: ${{ params.allow_dnf }}
    meter: *requests
  - always: true
    record:
      clone_s: clone.elapsed_s
      clone_requests: clone.meter | metric(params.metric, default=0)
      clone_gets: clone.meter | metric(params.metric, operation='GetObject', default=0)
      clone_heads: clone.meter | metric(params.metric, operation='HeadObject', default=0)
      clone_lists: clone.meter | metric(params.metric, operation='ListObjectsV2', default=0)
  - always: true
    if: clone.status == 'dnf' and 'Receiving objects' not in clone.stderr
    record: {wire_bytes: 0}
  - always: true
    if: clone.status == 'dnf' and clone.stderr is search('Receiving objects.*, [0-9.]+ \\w+ [|]')
    record:
      wire_bytes: >-
        (clone.stderr | parse(regex='Receiving objects[^,]*, (?P<size>[0-9.]+ \\w+) [|]') | last).size
        | replace('bytes', 'B') | bytes
  # git's progress line has the same figure, but rounded, and not for a quick clone.
  - id: pack
    shell: {command: "cat ${{ copy }}/objects/pack/*.pack /dev/null | wc -c", parse: json, ok: any}
  - record: {wire_bytes: pack.value}

  - if: params.verify
    call: verify

routines:
  verify:
    - id: commits
      run: {command: "git --git-dir ${{ copy }} rev-list --all --count", env: *git, ok: any}
    - id: refs
      shell:
        command: |
          git --git-dir ${{ matrix.repo.path }} show-ref > ${{ cell.dir }}/pushed
          git --git-dir ${{ copy }} show-ref | diff ${{ cell.dir }}/pushed -
        env: *git
        ok: any
    - id: fsck
      run: {command: "git --git-dir ${{ copy }} fsck --full --no-progress", env: *git, ok: any}
    - gate:
        - {name: the clone has as many commits, that: "commits.stdout | int(-1) == matrix.repo.commits"}
        - {name: the clone has the same refs, that: "refs.stdout == '' and refs.exit_code == 0"}
        - {name: the clone passes git fsck, that: fsck.exit_code == 0}

teardown:
  - run: rm -rf ${{ run.dir }}/generated

report:
  notes:
    - >-
      ${{ '' if params.source else 'These numbers are those of the stand-in daemon. They say nothing about objgitd.' }}
    - >-
      ${{ '' if params.bucket else 'S3 is ' ~ params.s3 ~ ' on loopback, so the times hold no network latency.' }}
    - >-
      Two builds can differ in more than one thing: every commit between them is measured, not only a change of
      storage format. Say so wherever these numbers go.
    - "${{ '' if params.verify else 'The clones were not verified.' }}"
  conditions:
    Toolchain: toolchain.stdout | trim or 'not recorded'
    Bucket: bucket
    S3: params.s3 ~ ', embedded' if embedded else endpoint or 'AWS'
  compare:
    axis: build
    values: [push_s, push_requests, stored_bytes, clone_s, clone_requests]
    better: {push_requests: lower, stored_bytes: lower, clone_requests: lower}
  tables:
    - title: Push
      columns:
        Wall: push_s
        S3 requests: push_requests
        PUT: push_puts
        GET: push_gets
        HEAD: push_heads
        LIST: push_lists
        Keys: stored_keys
        Bucket bytes: stored_bytes
    - title: Clone
      columns:
        Wall: clone_s
        S3 requests: clone_requests
        GET: clone_gets
        HEAD: clone_heads
        LIST: clone_lists
        Wire bytes: wire_bytes
