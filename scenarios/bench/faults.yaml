name: bench-faults
description: What a pause and an unpause cost over ssh, beside the link's round trip and beside local ones.
layer: real

params:
  pauses: {default: 20, help: The pauses in each cell.}
  delay_ms: {default: 20, help: The delay in each direction of the far link.}
  added_ms: {default: 10, help: The limit on what a remote fault takes beyond one round trip and a local fault.}

requires:
  commands:
    - {name: [ssh, ssh-keygen], hint: "apt-get install openssh-client"}
    - {name: sshd, hint: "apt-get install openssh-server, which puts it in /usr/sbin"}

thresholds:
  added_ms:
    value: ${{ params.added_ms }}
    basis: a quarter of a second round trip on the far link, or of a delayed ACK

services:
  sshd:
    ports: [ssh]
    shell: |
      set -- "$(command -v sshd)" -D -e -f sshd_config
      [ "$(id -u)" != 0 ] || [ -d /run/sshd ] && exec "$@"
      # Root's sshd needs that folder, which the machine is not left with.
      exec unshare --mount sh -c 'mount -t tmpfs none /run && mkdir /run/sshd && exec "$@"' sh "$@"
    cwd: ${{ self.dir }}
    ready: {log: sshd, until: "'Server listening' in value"}
  link:
    proxy: ${{ services.sshd.addr.ssh }}
  local:
    command: sleep 86400
  remote:
    command: sleep 86400
    ssh: {to: "${{ matrix.link }}", config: "${{ keys }}/ssh_config", dir: "${{ keys }}"}

matrix:
  link: [near, far]
repetitions: 5

setup:
  - let: {keys: services.sshd.dir}
  - shell: |
      set -e
      cd ${{ keys }}
      for key in host_key key; do ssh-keygen -q -t ed25519 -N '' -f $key; done
      echo "bench $(cat host_key.pub)" > known_hosts
      ln -s ${{ run.python }} python3
  - file:
      path: ${{ keys }}/sshd_config
      text: |
        ListenAddress ${{ services.sshd.addr.ssh }}
        HostKey "${{ keys }}/host_key"
        AuthorizedKeysFile "${{ keys }}/key.pub"
        AuthenticationMethods publickey
        StrictModes no
        UsePAM no
        PermitUserRC no
        PidFile none
        SetEnv "HOME=${{ keys }}" "PATH=${{ keys }}:/usr/bin:/bin"
  - file:
      path: ${{ keys }}/ssh_config
      text: |
        Host near
          Port ${{ services.sshd.ports.ssh }}
        Host far
          Port ${{ services.link.ports.proxy }}
        Host *
          HostName 127.0.0.1
          HostKeyAlias bench
          IdentityFile "${{ keys }}/key"
          IdentityAgent none
          UserKnownHostsFile "${{ keys }}/known_hosts"
          BatchMode yes
  - start: sshd
  - start: link
  - shape: {target: link, delay: "${{ params.delay_ms }}ms"}

steps:
  - id: echo
    run: ${{ run.python }} echo.py ssh -F ${{ keys }}/ssh_config ${{ matrix.link }} cat
  - start: [local, remote]
  - id: rounds
    for_each:
      in: ${{ range(params.pauses) }}
      steps:
        - {id: local_pause, pause: local}
        - {id: local_unpause, unpause: local}
        - {id: remote_pause, pause: remote}
        - {id: remote_unpause, unpause: remote}
  - id: journal
    wait: {file: "${{ run.dir }}/events.jsonl", parse: jsonl, within: 5s}
  - let:
      faults: (journal.value | where(it.event == 'fault' and it.target == 'remote'))[-2 * params.pauses:]
  - gate:
      - {name: An agent sent each remote fault, that: faults | count(it.uncertainty_s > 0) == 2 * params.pauses}
      - {name: The far link was delayed, that: matrix.link == 'near' or echo.value | float >= 2 * params.delay_ms}
  - record:
      round_trip_ms: echo.value | float
      pause_ms: 1000 * (rounds.items | pluck(it.remote_pause.elapsed_s) | median)
      unpause_ms: 1000 * (rounds.items | pluck(it.remote_unpause.elapsed_s) | median)
      local_pause_ms: 1000 * (rounds.items | pluck(it.local_pause.elapsed_s) | median)
      local_unpause_ms: 1000 * (rounds.items | pluck(it.local_unpause.elapsed_s) | median)
      uncertainty_ms: 1000 * (faults | pluck(it.uncertainty_s) | median)

report:
  assert:
    - row.pause_ms - row.local_pause_ms - row.round_trip_ms < thresholds.added_ms
    - row.unpause_ms - row.local_unpause_ms - row.round_trip_ms < thresholds.added_ms
    - row.uncertainty_ms - row.round_trip_ms / 2 < thresholds.added_ms
