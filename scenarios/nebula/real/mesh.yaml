# What the real scenarios share: a Nebula project, its CLI, its load client, and their readings.
include: ../thresholds.yaml

params:
  project: {default: "${{ env.PWD }}", type: path, env: NEBULA_PROJECT, help: The Nebula project's folder.}
  workers: 4
  clients: 100
  seconds: {default: 60, help: How long the load client runs.}
  ramp_seconds: {default: 10, help: The time over which the clients connect.}
  dashboard_port: {default: 7080, help: As in nebula.json.}
  gateway_port: {default: 7000, help: As in nebula.json.}
  kill_worker: {default: w2, help: The victim in worker-kill.}
  kill_after_seconds: {default: 30, help: From the first client's arrival to the kill.}
  build: {default: false, help: Run `nebula build` first.}
  sample_seconds: {default: 5, help: Between readings of /api/state and /api/cost.}
  player: {default: Builds/Linux64/Nebula.x86_64, help: The build in the project; see `executable` in nebula.json.}
  logs:
    default: ${{ params.project }}/${{ params.player.rsplit('/', 1)[0] }}/Logs
    type: path
    help: The folder of the workers' logs.
  loadgen: {default: Packages/com.1by3.nebula/Services~/Nebula.LoadGen, help: The load client in the project.}

requires:
  commands:
    - {name: nebula, hint: "Install Nebula's CLI, or run nebula/dotnet."}
    - {name: dotnet, hint: Install the .NET SDK.}
  files:
    - name: ${{ params.project }}/${{ params.player }}
      if: not params.build
      hint: There is no player build. Pass `-- -Build` or `-- -Player PATH`, or run nebula/dotnet or nebula/synthetic.
    - name: ${{ params.project }}/${{ params.loadgen }}/Nebula.LoadGen.csproj
      hint: Run from the Nebula checkout, or pass `-- -Project DIR`.
    - name: ${{ params.project }}/Temp/UnityLockfile
      absent: true
      warn: true
      hint: The Unity Editor is open, so `nebula build` will work on a copy, which takes longer.
  ports:
    - name: ${{ [params.dashboard_port, params.gateway_port] }}
      hint: If a mesh is running, end it with `nebula stop`.

probes:
  state: {http: "http://127.0.0.1:${{ params.dashboard_port }}/api/state", parse: json}
  poll: {probe: state, every: 100ms}

routines:
  build:
    - if: params.build
      run: {command: nebula build, cwd: "${{ params.project }}"}

  stop:
    - run: {command: nebula stop --yes, cwd: "${{ params.project }}"}
      timeout: 2m

  # `nebula start` exits 0 even if the mesh never answers.
  launch:
    - run: {command: "nebula start --workers ${{ params.workers }} --bots 0 --yes", cwd: "${{ params.project }}"}
      timeout: 3m

  start:
    - shell: rm -f ${{ params.logs }}/w[0-9]*.log # an earlier mesh's profile lines must not count
    - defer:
        steps:
          - call: stop
          # The next mesh would write over them.
          - shell: |
              kept=${{ run.dir }}/mesh-logs/${{ cell.repetition }}
              if [ -d ${{ params.logs }} ]; then mkdir -p "$kept" && cp -R ${{ params.logs }}/. "$kept"; fi
    - call: launch
    - id: state
      timeout: 3m
      wait:
        probe: poll
        until: >-
          value.totals.liveWorkers == params.workers and value.gateways | any(it.ready)
          and not value.containers | any(it.state != 'active')

  # One run of the load client, with the mesh sampled beside it.
  drive:
    - id: state
      background: true
      scrape:
        probe: state
        every: ${{ params.sample_seconds }}s
        select: >- # only newer builds have oldestDirtySeconds
          dict(value.totals, desiredWorkers=value.desiredWorkers,
          tickMsMax=value.workers | pluck(it.tickMs) | max,
          utilizationMax=value.workers | pluck(it.utilization) | max,
          oldestDirtySecondsMax=value.workers | pluck(it.oldestDirtySeconds) | max | default(''),
          scale=value.scale.action ~ '/' ~ value.scale.blockedBy)
    - id: cost
      background: true
      scrape:
        http: http://127.0.0.1:${{ params.dashboard_port }}/api/cost
        parse: json
        every: ${{ params.sample_seconds }}s
        select: value.containers | max(attribute='saturation')
    - id: client
      timeout: ${{ params.seconds + 300 }}s # `dotnet run` compiles first
      run:
        command: >-
          dotnet run --project ${{ params.loadgen }} -c Release --
          --gateway 127.0.0.1:${{ params.gateway_port }} --clients ${{ params.clients }} --seconds ${{ params.seconds }}
          --ramp ${{ args.ramp_seconds }} --bot --name-prefix scale-${{ args.name }} --csv ${{ cell.dir }}/loadgen.csv
        cwd: ${{ params.project }}
        ok: [0, 1] # 1 is a changed session, a lost pawn, or a failed build
    - join: {id: [state, cost], stop: true}
    - id: rows
      wait: {file: "${{ cell.dir }}/loadgen.csv", parse: csv, within: 5s}
    - gate:
        name: The load client compiles and runs
        that: rows.met
        show:
          said: >-
            client.stdout | parse(regex='(?P<line>[^/\n]*error \w+:.*)') | pluck(it.line) or client.stderr or rows.error
    # A reading that failed stays in its table, with its error and no numbers.
    - table:
        name: ${{ args.name }}-state
        in: >-
          ${{ state.samples | pluck(dict(it.value | default({}), t=it.t_s | round(1), error=it.error | default(''))) }}
        columns: [t, desiredWorkers, liveWorkers, players, bots, containers, tickMsMax, utilizationMax,
          oldestDirtySecondsMax, scale, error]
    - table:
        name: ${{ args.name }}-cost
        in: ${{ cost.samples }}
        columns:
          t: item.t_s | round(1)
          hottestContainer: item.value.id
          worker: item.value.worker
          tickMs: item.value.tickMs
          dominant: item.value.dominant
          saturation: item.value.saturation
          error: item.error | default('')
    - table: {name: "${{ args.name }}-loadgen", in: "${{ rows.value }}"}
    - let: {last: rows.value | last}
    # The load client exits 0 when everyone is refused.
    - assert:
        name: Every client is in the mesh at the end
        that: last.joined == params.clients

  # A worker's first profile line covers one slow boot tick, and is left out.
  profiles:
    - id: lines
      scrape:
        file: ${{ params.logs }}/w[0-9]*.log
        parse:
          regex: >-
            \[nebula\] profile (?P<ticks>\d+) ticks/\d+s .*?avg (?P<avgMs>[\d.]+)ms max (?P<maxMs>[\d.]+)ms
            .*?auth (?P<authoritative>\d+) ghosts (?P<ghosts>\d+)
        select: >-
          value | where(it.n > 1) | pluck(dict(it, sample=it.n, worker=it.file.split('/')[-1].removesuffix('.log')))
    - table:
        name: ${{ args.name }}-profile
        in: ${{ lines.value }}
        columns: [worker, sample, avgMs, maxMs, ticks, authoritative, ghosts]

  # The whole of sustained and of burst, which differ only in the ramp.
  steady_load:
    - id: load
      call: {routine: drive, with: "${{ args }}"}
    - id: profile
      call: {routine: profiles, with: "${{ args }}"}
    - let:
        last: load.last
        sampled_ms: load.state.samples | where(it.error is none) | pluck(it.value.tickMsMax)
        profiled_ms: profile.lines.value | pluck(it.maxMs)
        peak_bytes_per_s: load.rows.value | pluck(it.bytesPerClientMax) | max
    - record:
        joined: last.joined
        replicas_mean: last.replicasAvg
        rtt_p95_ms: last.rttP95
        client_peak_bytes_per_s: peak_bytes_per_s
        worst_tick_ms: (sampled_ms + profiled_ms) | max
    - assert:
        - name: Nobody is refused
          that: last.rejections == 0
        - name: No session changes and no pawn is lost
          that: load.client.exit_code == 0
        - name: No client is sent more than the bandwidth bound
          that: peak_bytes_per_s < thresholds.client_bytes_per_s
        - name: Every worker logged a profile after its boot
          that: range(1, params.workers + 1) | fill('w{}') | all(it in profile.lines.value | pluck(it.worker))
        - name: The worst worker tick is inside one tick period
          that: values.worst_tick_ms <= thresholds.worker_tick_ms
