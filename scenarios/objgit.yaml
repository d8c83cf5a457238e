extends: formatbench/formatbench.yaml
description: formatbench in objgit's checkout, with its .env, its three repositories and its Tigris bucket.
results_dir: ${{ params.out }}

params:
  source: {default: "${{ env.PWD }}", type: path, marker: go.mod} # objgit's checkout, or a folder in it
  endpoint: https://t3.storage.dev # objgitd has this one built in, whatever the AWS variables say
  bucket: {env: BUCKET} # the one that objgitd writes to
  repos: {default: [all], env: REPOS} # all (objgit, x, tigris-blog), small, many, blobs or name=url-or-path
  allow_dnf: {default: true, env: ALLOW_DNF} # exit 0 despite a DNF
  mirror_timeout: {default: 60m, env: MIRROR_TIMEOUT} # for mirroring one repository
  out: {default: "${{ params.source }}/var/bench/out", type: path, env: OUT} # holds a folder for each run
  mirror_dir: {default: "${{ params.source }}/var/bench/mirrors", type: path, env: MIRROR_DIR} # the cache of mirrors
  worktree_dir: {default: "${{ params.source }}/var/bench/src", type: path, env: WORKTREE_DIR} # the cache of builds

requires:
  commands:
    - {name: go, if: params.build_command.startswith('go ')}
  files:
    - name: ${{ params.source }}/cmd/objgitd
      if: "'./cmd/objgitd' in params.build_command"
      hint: run this in objgit's checkout, or name it with -source

corpus:
  repos:
    objgit: https://github.com/tigrisdata/objgit
    x: {url: https://github.com/Xe/x, repetitions: "${{ params.reps or 2 }}"}
    tigris-blog: https://github.com/tigrisdata/tigris-blog
    small: {url: "${{ cell.dir }}/small.git", optional: true}
    many: {url: "${{ cell.dir }}/many.git", repetitions: "${{ params.reps or 2 }}", optional: true}
    blobs: {url: "${{ cell.dir }}/blobs.git", optional: true}
  select: ${{ params.repos or 'all' }}
  refresh: ${{ params.refresh_mirrors }}
  timeout: ${{ params.mirror_timeout }}
  cache: ${{ params.mirror_dir }}

services:
  daemon:
    ports: {http: "${{ params.http_bind }}", metrics: "${{ params.metrics_bind }}"}
    command: [bash, -c, "exec ${{ params.daemon_command }}"]
    cwd: ${{ params.source }} # It loads .env from there.
    env:
      BUILD_DIR: ${{ matrix.build.dir }}
      BUCKET: ${{ bucket }}
      HTTP_BIND: ${{ self.addr.http }}
      METRICS_BIND: ${{ self.addr.metrics }}
      PACK_CACHE_DIR: ${{ self.dir }}
      PYTHON: ${{ run.python }}
      # Only old builds have these two flags. The others would exit on them, but ignore their variables.
      S3_CACHE_REFRESH: 0 # Else a timer lists the bucket, and a slow push is charged for those requests.
      GIT_BIND: 127.0.0.1:0 # Else anyone on the network may push over git://.
    ready: {probe: metrics, timeout: "${{ params.ready_wait }}"}
    stop: {signal: INT, grace: 30s}

# The runner reaches the bucket as objgitd does: with the two Tigris keys if both are set, or else by the AWS chain.
probes:
  usage:
    s3:
      <<: &tigris
        endpoint: ${{ params.endpoint }}
        bucket: ${{ params.bucket }}
        region: auto
        addressing: ${{ 'virtual' if params.endpoint.startswith('https://t3.') else 'path' }}
        access_key: >-
          ${{ env.get('TIGRIS_STORAGE_ACCESS_KEY_ID', '') if env.get('TIGRIS_STORAGE_SECRET_ACCESS_KEY', '') else '' }}
        secret_key: >-
          ${{ env.get('TIGRIS_STORAGE_SECRET_ACCESS_KEY', '') if env.get('TIGRIS_STORAGE_ACCESS_KEY_ID', '') else '' }}
      prefixes: ${{ prefixes }}

routines:
  delete:
    - id: deleted
      s3: {<<: *tigris, delete: "${{ prefixes }}"}
