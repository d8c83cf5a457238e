description: What a git server's layout in S3 costs a mirror push and a cold clone.
layer: ${{ 'real' if params.source and params.bucket else 'synthetic' }}
include: [system.yaml, cleanup.yaml]
env_file: ${{ params.source or '/dev/null' }}/.env
env_prefix: "" # -before-ref is also BEFORE_REF

params:
  repos: [all] # all (small, many, blobs), objgit, x, tigris-blog or name=url-or-path
  builds: [before, after] # before, after or name=ref; the first is the baseline
  before_ref: v1.0.2 # the ref of `before`
  reps: 0 # repetitions; 0 is each repository's own
  org: formatbench # the first part of every key
  bucket: "" # one that exists; empty starts an S3 server
  push_timeout: 45m # a longer push is a DNF
  clone_timeout: 30m # so is a longer clone
  allow_dnf: false # exit 0 despite a DNF
  ready_wait: 60s # for a daemon to start
  http_bind: "" # host:port for git; empty is a free one
  metrics_bind: "" # the same for /metrics
  verify: true # compare each clone with its mirror
  refresh_mirrors: false # fetch the corpus first
  mirror_dir: {default: "", type: path} # the cache of mirrors; empty is .runner
  worktree_dir: {default: "", type: path} # the same for builds

setup:
  - let:
      embedded: not params.bucket
      bucket: params.bucket or 'formatbench'
      prefixes: ["${{ params.org }}/${{ run.id }}/"]
      endpoint: >-
        'http://' ~ services[params.s3].addr.s3 if embedded
        else params.endpoint or env.get('AWS_ENDPOINT_URL_S3') or env.get('AWS_ENDPOINT_URL', '')
  - if: endpoint != ''
    export: {AWS_ENDPOINT_URL: "${{ endpoint }}", AWS_ENDPOINT_URL_S3: "${{ endpoint }}"}
  - {call: embed, if: embedded}
  - scrape: {probe: usage} # A wrong bucket or key shows before the builds.
  - run: ${{ run.python }} standin/generate.py ${{ cell.dir }} --scale ${{ params.scale }}

builds:
  source: ${{ params.source or cell.dir ~ '/objgitd.git' }}
  refs: {before: "${{ params.before_ref }}", after: ""}
  select: ${{ params.builds }}
  toolchain: [bash, -ec, "${{ params.toolchain_command }}"]
  command: [bash, -ec, "${{ params.build_command }}"]
  env: {BUILD_DIR: "${{ build.dir }}", PYTHON: "${{ run.python }}"}
  cache: ${{ params.worktree_dir }}

corpus:
  repos:
    small: ${{ cell.dir }}/small.git
    many: {url: "${{ cell.dir }}/many.git", repetitions: "${{ params.reps or 2 }}"}
    blobs: ${{ cell.dir }}/blobs.git
    objgit: {url: https://github.com/tigrisdata/objgit, optional: true}
    x: {url: https://github.com/Xe/x, repetitions: "${{ params.reps or 2 }}", optional: true}
    tigris-blog: {url: https://github.com/tigrisdata/tigris-blog, optional: true}
  select: ${{ params.repos or 'all' }}
  refresh: ${{ params.refresh_mirrors }}
  cache: ${{ params.mirror_dir }}

matrix: {repo: "${{ corpus }}", build: "${{ builds }}"}
repetitions: ${{ params.reps or 3 }}

steps:
  - gate: {name: "the repository is whole, and no shallow clone", that: not matrix.repo.shallow}
  - let:
      prefix: params.org ~ '/' ~ matrix.build.name ~ '-' ~ matrix.repo.name ~ '-' ~ cell.id
      prefixes: "[prefix ~ '/', prefix ~ '.git/']" # Only some builds keep the URL's .git.
      url: "'http://' ~ services.daemon.addr.http ~ '/' ~ prefix ~ '.git'"
  # Both lists get the prefix before any key does. Embedded keys need no cleanup.
  - if: not embedded
    defer: {manual: true, steps: [call: delete]}
  - file: {path: "${{ run.dir }}/repos.txt", text: "${{ prefix }}\n", append: true}
  - export: {GIT_CONFIG_GLOBAL: /dev/null, GIT_CONFIG_NOSYSTEM: 1, GIT_TERMINAL_PROMPT: 0, LC_ALL: C}

  - start: daemon
  - id: push
    run: git -c http.proxy= --git-dir ${{ matrix.repo.path }} push --mirror ${{ url }}
    timeout: ${{ params.push_timeout }}
    allow_dnf: ${{ params.allow_dnf }}
    meter: {probe: metrics}
  # It would go on writing, and the bytes must be those at the limit.
  - {kill: daemon, if: push.status == 'dnf', always: true}
  - {id: stored, scrape: {probe: usage, request_timeout: 30m}, if: push.status != 'skipped', always: true}
  # A series is absent until its first call, hence the defaults.
  - always: true
    let:
      calls: push.meter | metric_by(params.metric, 'operation', default={})
  - always: true
    record:
      push_s: push.elapsed_s
      push_requests: calls | values | sum
      push_puts: calls.get('PutObject', 0)
      push_gets: calls.get('GetObject', 0)
      push_heads: calls.get('HeadObject', 0)
      push_lists: calls.get('ListObjectsV2', 0)
      stored_keys: stored.value.keys
      stored_bytes: stored.value.bytes
  # Else a wrong metric, bucket or key layout would read as a cost of zero.
  - gate:
      - {name: the daemon counts its requests, that: values.push_requests > 0}
      - {name: the push is in the bucket, that: stored.value.keys > 0}

  - restart: {target: daemon, fresh: true}
  # With unpackLimit, git keeps even a small pack as it arrived.
  - id: clone
    run: git -c http.proxy= -c fetch.unpackLimit=1 clone --mirror --progress ${{ url }} ${{ cell.dir }}
    timeout: ${{ params.clone_timeout }}
    allow_dnf: ${{ params.allow_dnf }}
    meter: {probe: metrics}
  - always: true
    let:
      calls: clone.meter | metric_by(params.metric, 'operation', default={})
  - always: true
    record:
      clone_s: clone.elapsed_s
      clone_requests: calls | values | sum
      clone_gets: calls.get('GetObject', 0)
      clone_heads: calls.get('HeadObject', 0)
      clone_lists: calls.get('ListObjectsV2', 0)
  - always: true
    if: clone.status == 'dnf'
    record:
      wire_bytes: >-
        0 if 'Receiving objects' not in clone.stderr else
        (clone.stderr | parse(regex=', (?P<size>[0-9.]+ \\w+) [|]') | last).size | replace('bytes', 'B') | bytes
  - {call: verify, if: params.verify}
  # git's progress line is rounded, and a quick clone has none.
  - {id: pack, scrape: {file: {path: "${{ cell.dir }}/objects/pack/*.pack", size: true}}}
  - record: {wire_bytes: pack.value}

routines:
  embed:
    - start: ${{ params.s3 }}
    - export: # None of your own AWS settings may reach the daemon.
        AWS_ACCESS_KEY_ID: throwaway
        AWS_SECRET_ACCESS_KEY: throwaway
        AWS_REGION: us-east-1
        AWS_DEFAULT_REGION: us-east-1
        AWS_EC2_METADATA_DISABLED: true
        AWS_PROFILE: null
        AWS_SESSION_TOKEN: null
    - s3: {bucket: "${{ bucket }}", create: true}
  verify:
    - export: {GIT_DIR: "${{ cell.dir }}"}
    - {id: commits, run: {command: git rev-list --all --count, ok: any}}
    - id: refs
      shell: {command: "git --git-dir ${{ matrix.repo.path }} show-ref | diff - <(git show-ref)", ok: any}
    - {id: fsck, run: {command: git fsck --full, ok: any}}
    - gate:
        - {name: the clone has as many commits, that: commits.stdout | int(-1) == matrix.repo.commits}
        - {name: the clone has the same refs, that: refs.stdout == '' and refs.exit_code == 0}
        - {name: the clone passes git fsck, that: fsck.exit_code == 0}

report:
  notes:
    - {if: not params.source, text: The stand-in daemon's numbers say nothing about objgitd.}
    - {if: not params.bucket, text: "S3 is ${{ params.s3 }} on loopback, with no network latency."}
    - Two builds can differ in more than one thing, by every commit between them. Say so wherever these numbers go.
    - {if: not params.verify, text: The clones were not verified.}
  conditions:
    Bucket: bucket
    S3: params.s3 ~ ', embedded' if embedded else endpoint or 'AWS'
  compare: {axis: build, values: [push_s, push_requests, stored_bytes, clone_s, clone_requests]}
  tables:
    - title: Push
      columns: {Wall: push_s, S3 requests: push_requests, PUT: push_puts, GET: push_gets, HEAD: push_heads,
        LIST: push_lists, Keys: stored_keys, Bucket bytes: stored_bytes}
    - title: Clone
      columns: {Wall: clone_s, S3 requests: clone_requests, GET: clone_gets, HEAD: clone_heads, LIST: clone_lists,
        Wire bytes: wire_bytes}
