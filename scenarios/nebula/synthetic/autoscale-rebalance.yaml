description: The planner explains its moves, respects holds and cohesion groups, and adds a worker only when that helps.
layer: synthetic
include: mesh.yaml
params: {workers: 2}

routines:
  # Declare costs, groups and holds, ask for a rebalance, and see what really changed hands.
  rebalance:
    - request:
        http: {url: "http://${{ services.orchestrator.addr.api }}/api/hints", json: "${{ args.hints }}"}
    - {id: before, scrape: {probe: state}}
    - id: plan
      request:
        http: {url: "http://${{ services.orchestrator.addr.api }}/api/rebalance", method: POST}
        parse: json
    - call: all_active
    - {id: after, scrape: {probe: state}}
    - id: moved
      scrape: {probe: state, select: value.containers | where(it not in before.value.containers) | pluck(it.id)}
    - let:
        scale: after.value.scale
        cause: scale.cause | default('')
        component: scale.component | default('')
        growth: after.value.desiredWorkers - before.value.desiredWorkers
    - assert:
        name: "Every move is explained: ${{ args.case }}"
        that: plan.value.moves | where(it.reason != '') | pluck(it.container) | unique | sort == moved.value
    - table:
        name: autoscale-rebalance
        columns:
          case: args.case
          moved: moved.value | join(' ')
          reasons: plan.value.moves | pluck(it.reason) | unique | join(' / ')
          desiredWorkers: after.value.desiredWorkers
          action: scale.action
          blockedBy: scale.blockedBy
          cause: cause
          component: component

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
        that: not held.moved.value | any(it in ['c0', 'c3'])
      - name: A group with a held member is not split
        that: ('c2' in held.moved.value) == ('c0' in held.moved.value)

  - id: released
    call:
      routine: rebalance
      with: {case: the group's hold released, hints: {c0: {tickMs: 2, group: pair}}}
  - assert:
      name: The group moves as one once its hold ends
      that: released.moved.value == ['c0', 'c2']

  - id: full
    call:
      routine: rebalance
      with: {case: one container fills a tick, hints: {c3: {tickMs: 17}}}
  - assert:
      - name: The saturated container is reported with its cause and component
        that: full.scale.blockedBy == 'c3' and full.cause == 'no-boundary' and full.component == 'simulation'
      - name: The mesh does not grow for it
        that: full.growth == 0

  - id: busy
    call:
      routine: rebalance
      with:
        case: every worker busy
        hints: {c0: {tickMs: 7}, c1: {tickMs: 7}, c2: {tickMs: 7}, c3: {tickMs: 7}}
  - assert:
      name: The mesh grows when another worker would help
      that: busy.growth == 1
  - record:
      moves: "[uneven, released, full, busy] | pluck(it.moved.value | length) | sum"
      moves_under_hold: held.moved.value | length
