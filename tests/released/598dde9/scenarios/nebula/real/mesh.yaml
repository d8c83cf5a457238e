# What the real-layer scenarios share: a Nebula project, its CLI, its load client, and the readings taken from them.
include: ../thresholds.yaml

params:
  project:
    default: ${{ env.PWD | default('.') }}
    type: path
    env: NEBULA_PROJECT
    help: The folder of the Nebula project.
  workers: 4
  clients: 100
  seconds: {default: 60, help: How long the load client runs.}
  ramp_seconds: {default: 10, help: The time over which the clients connect.}
  dashboard_port: {default: 7080, help: As in the project's nebula.json.}
  gateway_port: {default: 7000, help: As in the project's nebula.json.}
  kill_worker: {default: w2, help: The victim in worker-kill.}
  kill_after_seconds: {default: 30, help: "In worker-kill, the time from the first client's arrival to the kill."}
  build: {default: false, help: Run `nebula build` first.}
  sample_seconds: {default: 5, help: The time between readings of /api/state and /api/cost.}
  player:
    default: Builds/Linux64/Nebula.x86_64
    help: The player build, in the project. Its name is `executable` in nebula.json.
  logs:
    default: ${{ params.project }}/${{ params.player.rsplit('/', 1)[0] }}/Logs
    type: path
    help: The folder of the workers' logs.
  loadgen:
    default: Packages/com.1by3.nebula/Services~/Nebula.LoadGen
    help: The load client's folder, in the project.

requires:
  commands:
    - {name: nebula, hint: "Install Nebula's CLI, or run nebula/synthetic, which needs none."}
    - {name: dotnet, hint: "Install the .NET SDK, which runs the load client."}
  files:
    - name: ${{ params.project }}/${{ params.player }}
      if: not params.build
      hint: >-
        There is no player build. Pass `-- -Build` to make one, or run nebula/synthetic, which needs none.
        `-- -Player PATH` names a build elsewhere in the project.
    - name: ${{ params.project }}/${{ params.loadgen }}/Nebula.LoadGen.csproj
      hint: The load-test project is missing. Run from the Nebula checkout, or pass `-- -Project DIR`.
    - name: ${{ params.project }}/Temp/UnityLockfile
      absent: true
      warn: true
      hint: The Unity Editor has the project open, so `nebula build` will work on a copy, which takes longer.
  ports:
    - {name: "${{ params.dashboard_port }}", hint: "If a mesh is running, end it with `nebula stop`."}
    - {name: "${{ params.gateway_port }}", hint: "If a mesh is running, end it with `nebula stop`."}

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
        http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
        parse: json
        every: 250ms
        until: >-
          value.totals.liveWorkers == params.workers and value.gateways | selectattr('ready') | length > 0
          and value.containers | rejectattr('state', '==', 'active') == []

  # One run of the load client, with the mesh sampled beside it. It exits 1 on a changed session or a lost pawn.
  drive:
    - id: state
      background: true
      scrape:
        http: http://127.0.0.1:${{ params.dashboard_port }}/api/state
        parse: json
        every: ${{ params.sample_seconds }}s
        select: >-
          {'desiredWorkers': value.desiredWorkers, 'liveWorkers': value.totals.liveWorkers,
           'players': value.totals.players, 'bots': value.totals.bots, 'containers': value.totals.containers,
           'tickMsMax': value.workers | map(attribute='tickMs') | max,
           'utilizationMax': value.workers | map(attribute='utilization') | max,
           'dirty': value.workers | selectattr('oldestDirtySeconds', 'defined') | map(attribute='oldestDirtySeconds'),
           'scale': value.scale.action ~ '/' ~ value.scale.blockedBy}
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
        ok: [0, 1]
    - join: {id: [state, cost], stop: true}
    # A reading that failed stays in the table, as a row with its error and no numbers.
    - table:
        name: ${{ args.name }}-state
        in: ${{ state.samples }}
        columns:
          t: item.t_s | round(1)
          desiredWorkers: item.value.desiredWorkers
          liveWorkers: item.value.liveWorkers
          players: item.value.players
          bots: item.value.bots
          containers: item.value.containers
          tickMsMax: item.value.tickMsMax
          utilizationMax: item.value.utilizationMax
          oldestDirtySecondsMax: item.value.dirty | max if item.value.dirty | default([]) else '' # newer builds only
          scale: item.value.scale
          error: item.error | default('')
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
    - id: rows
      scrape:
        file: ${{ cell.dir }}/loadgen.csv
        parse: csv
    - table:
        name: ${{ args.name }}-loadgen
        in: ${{ rows.value }}
        columns:
          t: item.t
          connected: item.connected
          joined: item.joined
          reconnects: item.reconnects
          sessionChanges: item.sessionChanges
          pawnLosses: item.pawnLosses
          rejections: item.rejections
          packetsIn: item.packetsIn
          packetsOut: item.packetsOut
          bytesIn: item.bytesIn
          bytesOut: item.bytesOut
          rttP50: item.rttP50
          rttP95: item.rttP95
          replicasAvg: item.replicasAvg
          replicasMax: item.replicasMax
          bytesPerClientAvg: item.bytesPerClientAvg
          bytesPerClientMax: item.bytesPerClientMax
          gateways: item.gateways
    # The load client exits 0 when everyone is refused.
    - assert:
        name: Every client is in the mesh at the end
        that: rows.value[-1].joined == params.clients

  # A worker's first profile line covers one slow boot tick, and is left out.
  profiles:
    - id: lines
      scrape:
        file: ${{ params.logs }}/w[0-9]*.log
        parse:
          regex: >-
            \[nebula\] profile (?P<ticks>\d+) ticks/\d+s .*?avg (?P<avgMs>[\d.]+)ms max (?P<maxMs>[\d.]+)ms
            .*?auth (?P<authoritative>\d+) ghosts (?P<ghosts>\d+)
        select: value | selectattr('n', '>', 1)
    - table:
        name: ${{ args.name }}-profile
        in: ${{ lines.value }}
        columns:
          worker: item.file.rsplit('/', 1)[-1].removesuffix('.log')
          sample: item.n
          avgMs: item.avgMs
          maxMs: item.maxMs
          ticks: item.ticks
          authoritative: item.authoritative
          ghosts: item.ghosts

  # The whole of sustained and of burst, which differ only in the ramp.
  steady_load:
    - id: load
      call: {routine: drive, with: {name: "${{ args.name }}", ramp_seconds: "${{ args.ramp_seconds }}"}}
    - id: profile
      call: {routine: profiles, with: {name: "${{ args.name }}"}}
    - let:
        last: load.rows.value[-1]
        sampled_ms: load.state.samples | rejectattr('error') | map(attribute='value.tickMsMax')
        profiled_ms: profile.lines.value | map(attribute='maxMs')
        peak_bytes_per_s: load.rows.value | map(attribute='bytesPerClientMax') | max
    - assert:
        - name: Nobody is refused
          that: last.rejections == 0
        - name: No session changes and no pawn is lost
          that: load.client.exit_code == 0
        - name: No client is sent more than the bandwidth bound
          that: peak_bytes_per_s < thresholds.client_bytes_per_s
        - name: Every worker logged a profile after its boot
          that: profile.lines.value | map(attribute='file') | unique | length >= params.workers
        - name: The worst worker tick is inside one tick period
          that: (sampled_ms + profiled_ms) | max <= thresholds.worker_tick_ms
    - record:
        joined: last.joined
        replicas_mean: last.replicasAvg
        rtt_p95_ms: last.rttP95
        client_peak_bytes_per_s: peak_bytes_per_s
        worst_tick_ms: (sampled_ms + profiled_ms) | max
