description: >-
  The planner explains its moves, respects holds and cohesion groups, and adds a worker only when that would help.
layer: synthetic
include: mesh.yaml

params:
  workers: 2

routines:
  # Declare costs, groups and holds, ask for a rebalance, and see what really changed hands.
  rebalance:
    - request:
        http:
          url: http://${{ services.orchestrator.addr.api }}/api/hints
          method: POST
          json: ${{ args.hints }}
    - id: before
      scrape:
        http: http://${{ services.orchestrator.addr.api }}/api/state
        parse: json
    - id: plan
      request:
        http: {url: "http://${{ services.orchestrator.addr.api }}/api/rebalance", method: POST}
        parse: json
    - call: all_active
    - id: after
      scrape:
        http: http://${{ services.orchestrator.addr.api }}/api/state
        parse: json
    - id: moved
      scrape:
        http: http://${{ services.orchestrator.addr.api }}/api/state
        parse: json
        select: value.containers | reject('in', before.value.containers) | map(attribute='id')
    - assert:
        name: "Every move is explained: ${{ args.case }}"
        that: plan.value.moves | selectattr('reason') | map(attribute='container') | unique | sort == moved.value
    - table:
        name: autoscale-rebalance
        columns:
          case: args.case
          moved: moved.value | join(' ')
          reasons: plan.value.moves | map(attribute='reason') | unique | join(' / ')
          desiredWorkers: after.value.desiredWorkers
          action: after.value.scale.action
          blockedBy: after.value.scale.blockedBy
          cause: after.value.scale.cause | default('')
          component: after.value.scale.component | default('')

steps:
  - call: start_world # w1 has c0 and c2, w2 has c1 and c3

  - id: uneven
    call:
      routine: rebalance
      with:
        case: uneven load
        hints: {c0: {tickMs: 1}, c1: {tickMs: 6}, c2: {tickMs: 1}, c3: {tickMs: 5}}
  - assert:
      name: A container leaves the busy worker
      that: uneven.moved.value == ['c3']

  # Moving c3, or the pair, or c2 alone would each lower the peak.
  - id: held
    call:
      routine: rebalance
      with:
        case: holds
        hints:
          c0: {tickMs: 2, group: pair, holdSeconds: 600}
          c1: {tickMs: 1}
          c2: {tickMs: 3, group: pair}
          c3: {tickMs: 6, holdSeconds: 600}
  - assert:
      - name: Nothing moves under a hold
        that: held.moved.value | select('in', ['c0', 'c3']) == []
      - name: A group with a held member is not split
        that: ('c2' in held.moved.value) == ('c0' in held.moved.value)

  - id: released
    call:
      routine: rebalance
      with:
        case: the group's hold released
        hints: {c0: {tickMs: 2, group: pair}}
  - assert:
      name: The group moves as one once its hold ends
      that: released.moved.value == ['c0', 'c2']

  - id: saturated
    call:
      routine: rebalance
      with:
        case: one container fills a tick
        hints: {c3: {tickMs: 17}}
  - let:
      scale: saturated.after.value.scale
  - assert:
      - name: The saturated container is reported with its cause and component
        that: >-
          [scale.blockedBy, scale.cause | default(''), scale.component | default('')] == ['c3', 'no-boundary', 'simulation']
      - name: The mesh does not grow for it
        that: saturated.after.value.desiredWorkers == saturated.before.value.desiredWorkers

  - id: busy
    call:
      routine: rebalance
      with:
        case: every worker busy
        hints: {c0: {tickMs: 7}, c1: {tickMs: 7}, c2: {tickMs: 7}, c3: {tickMs: 7}}
  - assert:
      name: The mesh grows when another worker would help
      that: busy.after.value.desiredWorkers == busy.before.value.desiredWorkers + 1
  - record:
      moves: (uneven.moved.value + released.moved.value + saturated.moved.value + busy.moved.value) | length
      moves_under_hold: held.moved.value | length
